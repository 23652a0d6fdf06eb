package io.flinkgpu.kafka.source.fetch;

import io.flinkgpu.formats.message.Records;
import io.flinkgpu.formats.message.Slab;
import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import org.apache.kafka.common.InvalidRecordException;
import org.apache.kafka.common.record.CompressionType;
import org.apache.kafka.common.record.ControlRecordType;
import org.apache.kafka.common.record.TimestampType;
import org.jspecify.annotations.Nullable;

/** Finds the records that a consumer would return in a partition's part of a response. */
final class RecordWalker {
    /** Bounds the heap that the places of one batch's records take. */
    static final int MAX_RECORDS = 1 << 20;

    private final boolean checksCrcs;
    private final CRC32C checksum = new CRC32C();
    private final Inflater hostInflater = new Inflater();
    private final DeviceInflater deviceInflater;
    private final Varints in = new Varints();
    private final Records records = new Records();
    private long recordsFound;
    private long bytesFound;
    private long bytesFoundOnDevice;

    /** Where a batch's records lie once they have been found. */
    private enum Source {
        RESPONSE,
        HOST_INFLATER,
        DEVICE
    }

    /** That of the records which the sink has yet to get. */
    private Source source = Source.RESPONSE;

    /**
     * @param deviceInflater it has been told of each part of a response before its walk
     */
    RecordWalker(boolean checksCrcs, DeviceInflater deviceInflater) {
        this.deviceInflater = deviceInflater;
        this.checksCrcs = checksCrcs;
    }

    /** How many records all walks have given. */
    long recordsFound() {
        return recordsFound;
    }

    /** Their size as a consumer counts it, which is without compression. */
    long bytesFound() {
        return bytesFound;
    }

    /** The part of that which the device has decompressed. */
    long bytesFoundOnDevice() {
        return bytesFoundOnDevice;
    }

    /**
     * Gives the sink the records from the cursor's position up to its stop, and moves the cursor.
     *
     * @throws InvalidRecordException at a batch that it cannot read, with the cursor before that
     */
    void walk(
            ByteBuffer batches,
            @Nullable Slab slab,
            AbortedTransactions aborted,
            Cursor cursor,
            RecordSink sink)
            throws InterruptedException {
        try {
            for (RecordBatchHeader batch = RecordBatchHeader.at(batches, 0);
                    batch != null && !cursor.isFinished();
                    batch = batch.next()) {
                if (checksCrcs && !batch.hasRightChecksum(checksum)) {
                    throw new InvalidRecordException("a batch has a wrong checksum");
                }
                if (deviceInflater.needsLaunchFor(batch)) {
                    flush(cursor, sink);
                }
                InflatedBatches.Place inflated = deviceInflater.placeOf(batch);
                Source next =
                        inflated != null
                                ? Source.DEVICE
                                : batch.compressionId() == CompressionType.NONE.id
                                        ? Source.RESPONSE
                                        : Source.HOST_INFLATER;
                if (next != source
                        || records.count() >= RecordSink.ENOUGH
                        || hostInflater.hasEnough()) {
                    flush(cursor, sink);
                    source = next;
                }
                boolean isAborted = aborted.include(batch);
                if (batch.isControl()) {
                    readMarker(batch, slab, aborted);
                } else if (!isAborted && inflated != null) {
                    readInflated(inflated, cursor);
                } else if (!isAborted) {
                    read(batch, slab, cursor);
                }
                if (batch.lastOffset() >= cursor.position().offset()) {
                    cursor.moveTo(batch.positionAfter());
                }
            }
        } catch (InvalidRecordException | LinkageError e) {
            flush(cursor, sink);
            throw e;
        }
        flush(cursor, sink);
    }

    private void flush(Cursor cursor, RecordSink sink) throws InterruptedException {
        if (records.count() > 0) {
            recordsFound += records.count();
            sink.accept(cursor.partition(), records);
        }
        records.truncate(0);
        hostInflater.clear();
    }

    private void readMarker(
            RecordBatchHeader batch, @Nullable Slab slab, AbortedTransactions aborted) {
        int first = records.count();
        addRecords(batch, slab, Long.MIN_VALUE, Long.MAX_VALUE);
        try {
            // Compaction may have emptied the batch.
            if (records.count() > first) {
                ByteBuffer key =
                        records.bytes()
                                .slice(
                                        records.keyStart(first),
                                        Math.max(0, records.keyLength(first)));
                if (ControlRecordType.parse(key) == ControlRecordType.ABORT) {
                    aborted.endAt(batch);
                }
            }
        } finally {
            records.truncate(first);
        }
    }

    private void read(RecordBatchHeader batch, @Nullable Slab slab, Cursor cursor) {
        bytesFound += addRecords(batch, slab, cursor.position().offset(), cursor.stop());
    }

    private void readInflated(InflatedBatches.Place place, Cursor cursor) {
        records.lieIn(deviceInflater.current().slab());
        int bytes =
                deviceInflater
                        .current()
                        .addRecords(place, cursor.position().offset(), cursor.stop(), records);
        bytesFound += bytes;
        bytesFoundOnDevice += bytes;
    }

    /** Adds those with offsets in a range, or none if any is damaged. Returns their bytes. */
    private int addRecords(RecordBatchHeader batch, @Nullable Slab slab, long from, long to) {
        if (batch.recordCount() < 0 || batch.recordCount() > MAX_RECORDS) {
            throw new InvalidRecordException("a batch has " + batch.recordCount() + " records");
        }
        int end = batch.end();
        if (batch.compressionId() == CompressionType.NONE.id) {
            records.lieIn(batch.bytes(), slab);
            in.start(batch.bytes(), batch.start() + RecordBatchHeader.BYTES, end);
        } else {
            int start = hostInflater.size();
            hostInflater.inflate(batch);
            end = hostInflater.size();
            records.lieIn(hostInflater.bytes(), null);
            in.start(hostInflater.bytes(), start, end);
        }
        int before = records.count();
        try {
            int bytes = readRecords(batch, from, to);
            if (in.position() != end) {
                throw new InvalidRecordException("a batch is longer than its records");
            }
            return bytes;
        } catch (InvalidRecordException | LinkageError e) {
            records.truncate(before);
            throw e;
        }
    }

    private int readRecords(RecordBatchHeader batch, long from, long to) {
        long baseOffset = batch.baseOffset();
        int epoch = batch.leaderEpoch();
        TimestampType timestampType = batch.timestampType();
        boolean ownTimes = timestampType == TimestampType.CREATE_TIME;
        long baseTime = ownTimes ? batch.baseTimestamp() : batch.maxTimestamp();
        long next = from;
        int bytes = 0;
        for (int left = batch.recordCount(); left > 0; left--) {
            int start = in.position();
            int length = in.readInt();
            int body = in.position();
            in.skip(1); // The attributes, of which there are none so far.
            long timeDelta = in.readLong();
            long offset = baseOffset + in.readInt();
            records.add(
                    offset, ownTimes ? baseTime + timeDelta : baseTime, timestampType.id, epoch);
            readParts();
            if (in.position() - body != length) {
                throw new InvalidRecordException("a record does not have its stated length");
            }
            if (offset >= next && offset < to) {
                next = offset + 1;
                bytes += in.position() - start;
            } else {
                records.truncate(records.count() - 1);
            }
        }
        return bytes;
    }

    private void readParts() {
        int length = in.skipSized();
        records.setKey(in.position() - Math.max(0, length), length);
        length = in.skipSized();
        int headers = in.position();
        records.setValue(headers - Math.max(0, length), length);
        for (int left = in.readInt(); left != 0; left--) {
            if (left < 0 || in.skipSized() < 0) {
                throw new InvalidRecordException("a record has a header without a key");
            }
            in.skipSized();
        }
        records.setHeaders(headers, in.position() - headers);
    }
}

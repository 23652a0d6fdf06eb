package io.flinkgpu.kafka.sink.encode;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.kernel.DeviceLayout;
import io.flinkgpu.core.kernel.KernelDevice;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.IntStream;

/**
 * Divides rows that are sorted by partition into record batches, and reserves a range of the output
 * buffer for each. As in frame.cu, a <em>position</em> is a row's index in that sorted order, and a
 * <em>bucket</em> stands for a partition: see {@link PartitionRouting}.
 */
final class RecordBatchPlan {
    /**
     * The most records in a record batch. frame.cu assumes an offset delta of at most three bytes.
     */
    private static final int MAX_RECORDS = 1 << 20;

    /**
     * The size of frame.cu's {@code Batch}, followed by the offsets of the fields that the kernels
     * set.
     */
    private static final int BATCH_BYTES = 32;

    private static final int LENGTH = 8;
    private static final int BASE_TIMESTAMP = 16;
    private static final int MAX_TIMESTAMP = 24;

    /**
     * One planned record batch.
     *
     * @param turn how many record batches of its bucket come before it
     * @param first the position of its first row
     * @param start where its records begin in the output
     */
    private record Planned(int bucket, int turn, int first, int records, int start) {}

    /**
     * A record batch whose records are in the output buffer on the device, from {@code start} on.
     */
    record Written(
            int partition,
            int records,
            long baseTimestamp,
            long maxTimestamp,
            int start,
            int length) {
        FramedRecordBatch with(boolean isCompressed, List<ByteBuffer> pieces) {
            return new FramedRecordBatch(
                    partition, records, baseTimestamp, maxTimestamp, length, isCompressed, pieces);
        }
    }

    private final List<Planned> planned = new ArrayList<>();
    private final DeviceLayout output = new DeviceLayout();

    /**
     * Plans the record batches.
     *
     * @param bucketStarts the position of each bucket's first row
     * @param ends the running sums, by position, of the upper bounds on the records' sizes
     * @param batchBytes the most bytes in a record batch, unless it has only one record
     */
    RecordBatchPlan(IntBuffer bucketStarts, IntBuffer ends, int batchBytes) {
        for (int bucket = 0; bucket < bucketStarts.limit(); bucket++) {
            int last =
                    bucket + 1 < bucketStarts.limit() ? bucketStarts.get(bucket + 1) : ends.limit();
            for (int first = bucketStarts.get(bucket), turn = 0; first < last; turn++) {
                int before = first == 0 ? 0 : ends.get(first - 1);
                int end =
                        firstBeyond(
                                ends,
                                first + 1,
                                Math.min(last, first + MAX_RECORDS),
                                (long) before + batchBytes);
                int start = Math.toIntExact(output.reserve(ends.get(end - 1) - before));
                planned.add(new Planned(bucket, turn, first, end - first, start));
                first = end;
            }
        }
    }

    /** Returns the first position in a range whose sum exceeds the limit, or the range's end. */
    private static int firstBeyond(IntBuffer ends, int from, int to, long limit) {
        int low = from;
        for (int high = to; low < high; ) {
            int middle = (low + high) >>> 1;
            if (ends.get(middle) <= limit) {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        return low;
    }

    int count() {
        return planned.size();
    }

    long outputBytes() {
        return output.size();
    }

    /** Returns the plan as an array of frame.cu's {@code Batch}. */
    ByteBuffer toBytes() {
        ByteBuffer bytes = ByteBuffer.allocate(count() * BATCH_BYTES).order(LITTLE_ENDIAN);
        for (int index = 0; index < count(); index++) {
            Planned batch = planned.get(index);
            bytes.putInt(index * BATCH_BYTES, batch.first())
                    .putInt(index * BATCH_BYTES + Integer.BYTES, batch.start());
        }
        return bytes;
    }

    /**
     * Reads back the lengths and timestamps that the kernels have added to the array from {@link
     * #toBytes}. The result alternates between the partitions, so that all brokers have work even
     * if the producer's memory holds only some of the record batches.
     */
    List<Written> readBack(KernelDevice device, long address, PartitionRouting routing) {
        ByteBuffer bytes = device.read(address, count() * BATCH_BYTES);
        return IntStream.range(0, count())
                .boxed()
                .sorted(Comparator.comparingInt(index -> planned.get(index).turn()))
                .map(
                        index -> {
                            Planned batch = planned.get(index);
                            int at = index * BATCH_BYTES;
                            return new Written(
                                    routing.partitionOf(batch.bucket()),
                                    batch.records(),
                                    bytes.getLong(at + BASE_TIMESTAMP),
                                    bytes.getLong(at + MAX_TIMESTAMP),
                                    batch.start(),
                                    (int) bytes.getLong(at + LENGTH));
                        })
                .toList();
    }
}

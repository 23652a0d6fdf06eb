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

/** Cuts rows that are sorted by partition into record batches, and gives each batch its memory. */
final class BatchPlan {
    /** So that an offset delta takes at most three bytes, as frame.cu assumes. */
    private static final int MAX_RECORDS = 1 << 20;

    /** The size of frame.cu's {@code Batch}, and where its results lie. */
    private static final int BATCH_BYTES = 32;

    private static final int LENGTH = 8;
    private static final int BASE_TIMESTAMP = 16;
    private static final int MAX_TIMESTAMP = 24;

    /**
     * @param turn how many batches of its bucket come before it
     * @param first the position of its first row
     * @param start where its records begin in the output
     */
    private record Cut(int bucket, int turn, int first, int records, int start) {}

    /** A batch whose records have been written to the output, from {@code start} on. */
    record Written(
            int partition,
            int records,
            long baseTimestamp,
            long maxTimestamp,
            int start,
            int length) {
        FramedBatch with(boolean isCompressed, List<ByteBuffer> pieces) {
            return new FramedBatch(
                    partition, records, baseTimestamp, maxTimestamp, length, isCompressed, pieces);
        }
    }

    private final List<Cut> cuts = new ArrayList<>();
    private final DeviceLayout output = new DeviceLayout();

    /**
     * @param bucketStarts the position of each bucket's first row
     * @param ends the running sums of the most bytes that each position's record can take
     * @param batchBytes only a batch of a single record is larger
     */
    BatchPlan(IntBuffer bucketStarts, IntBuffer ends, int batchBytes) {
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
                cuts.add(new Cut(bucket, turn, first, end - first, start));
                first = end;
            }
        }
    }

    /** The first position in a range whose sum exceeds the limit, or the range's end. */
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
        return cuts.size();
    }

    long outputBytes() {
        return output.size();
    }

    /** The batches as frame.cu reads them. */
    ByteBuffer toBytes() {
        ByteBuffer bytes = ByteBuffer.allocate(count() * BATCH_BYTES).order(LITTLE_ENDIAN);
        for (int index = 0; index < count(); index++) {
            Cut cut = cuts.get(index);
            bytes.putInt(index * BATCH_BYTES, cut.first())
                    .putInt(index * BATCH_BYTES + Integer.BYTES, cut.start());
        }
        return bytes;
    }

    /**
     * Reads what the kernels have added to {@link #toBytes}. The partitions take turns in the
     * result, so that all brokers have work while the producer's memory holds only a part of it.
     */
    List<Written> readBack(KernelDevice device, long address, Routing routing) {
        ByteBuffer bytes = device.read(address, count() * BATCH_BYTES);
        return IntStream.range(0, count())
                .boxed()
                .sorted(Comparator.comparingInt(index -> cuts.get(index).turn()))
                .map(
                        index -> {
                            Cut cut = cuts.get(index);
                            int at = index * BATCH_BYTES;
                            return new Written(
                                    routing.partitionOf(cut.bucket()),
                                    cut.records(),
                                    bytes.getLong(at + BASE_TIMESTAMP),
                                    bytes.getLong(at + MAX_TIMESTAMP),
                                    cut.start(),
                                    (int) bytes.getLong(at + LENGTH));
                        })
                .toList();
    }
}

package io.flinkgpu.kafka.fetch;

import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.memory.Scope;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.kafka.common.InvalidRecordException;
import org.apache.kafka.common.record.CompressionType;
import org.apache.kafka.common.utils.BufferSupplier;
import org.jspecify.annotations.Nullable;

/**
 * Decompresses the batches of a round of responses on the device, ahead of the {@link
 * RecordWalker}. One launch takes many batches of any partitions and codecs, and a round that
 * decompresses to more than the limit takes several, each when the walk has reached it. Any batch
 * that this does not give is for the {@link Inflater}. Only the fetcher's thread uses it.
 */
final class DeviceInflater implements Resource {
    /**
     * A launch takes as long as its largest block, which is about as long as a core takes for this
     * many such blocks. So a block goes to the device only among so many times its bytes.
     */
    static final int MIN_BLOCKS = 64;

    private static final int MIN_LAUNCH_BYTES = 4 << 20;

    private final Optional<KernelDevice> device;
    private final long maxBytes;
    private final int minBlocks;
    private final BufferSupplier buffers = BufferSupplier.create();

    /** The batches that the walk has yet to reach, in its order. */
    private final Deque<CompressedBatch> ahead = new ArrayDeque<>();

    private InflatedBatches current = InflatedBatches.none(0);

    /** How many of the first batches ahead {@link #current} covers. */
    private int covered;

    /** By how much the last launch's batches grew. */
    private double growth = 4;

    /**
     * @param device without one, every batch is left to the host
     * @param batchBytes about how much one launch should decompress to
     */
    DeviceInflater(Optional<KernelDevice> device, int batchBytes, int minBlocks) {
        this.device = device;
        this.maxBytes = Math.max(batchBytes, MIN_LAUNCH_BYTES);
        this.minBlocks = minBlocks;
    }

    /**
     * Notes a partition's part of a response, which the walk will reach after those noted before.
     */
    void expect(ByteBuffer batches) {
        if (device.isEmpty() || !batches.isDirect()) {
            return;
        }
        try {
            for (RecordBatchHeader batch = RecordBatchHeader.at(batches, 0);
                    batch != null;
                    batch = batch.next()) {
                if (batch.compressionId() != CompressionType.NONE.id) {
                    CompressedBatch.of(batch, buffers).ifPresent(ahead::add);
                }
            }
        } catch (InvalidRecordException seenAgainByTheWalk) {
            // The walk ends there too.
        }
    }

    /** Whether {@link #reach} would free the batches that it has given so far. */
    boolean needsLaunchFor(RecordBatchHeader batch) {
        return covered == 0 && isNext(batch);
    }

    private boolean isNext(RecordBatchHeader batch) {
        return !ahead.isEmpty() && ahead.element().header().isAt(batch.bytes(), batch.start());
    }

    /**
     * The walk calls this for every batch in turn. Returns the batch's place among {@link
     * #current}, or null if it is for the host.
     */
    InflatedBatches.@Nullable Place reach(RecordBatchHeader batch) {
        if (!isNext(batch)) {
            return null;
        } else if (covered == 0) {
            covered = launch();
        }
        return pass();
    }

    private InflatedBatches.@Nullable Place pass() {
        RecordBatchHeader batch = ahead.remove().header();
        covered = Math.max(0, covered - 1);
        return current.take(batch);
    }

    InflatedBatches current() {
        return current;
    }

    /** Forgets what the walk has not reached of a part, whose memory may then be freed. */
    @SuppressWarnings("ReferenceEquality") // A buffer's equals compares its content.
    void leave(ByteBuffer batches) {
        while (!ahead.isEmpty() && ahead.element().header().bytes() == batches) {
            pass();
        }
    }

    /** Decompresses what it can of the next batches, and returns how many it has dealt with. */
    private int launch() {
        List<CompressedBatch> next = new ArrayList<>();
        long compressed = 0;
        for (CompressedBatch batch : ahead) {
            if (compressed * growth >= maxBytes) {
                break;
            }
            next.add(batch);
            compressed += batch.compressedBytes();
        }
        long largestBlock = compressed / minBlocks;
        int[] chosen =
                IntStream.range(0, next.size())
                        .filter(index -> next.get(index).largestBlock() <= largestBlock)
                        .toArray();
        List<CompressedBatch> batches = Arrays.stream(chosen).mapToObj(next::get).toList();

        current.close();
        current = batches.isEmpty() ? InflatedBatches.none(0) : inflate(batches);
        long consumed =
                batches.stream()
                        .limit(current.covered)
                        .mapToLong(CompressedBatch::compressedBytes)
                        .sum();
        // Without a result the guess shrinks, or a few batches that grew unusually would keep all
        // later ones on the host.
        growth = Math.max(1, current.bytes > 0 ? (double) current.bytes / consumed : 0.9 * growth);
        return current.covered < chosen.length ? chosen[current.covered] : next.size();
    }

    private InflatedBatches inflate(List<CompressedBatch> batches) {
        KernelDevice kernels = device.orElseThrow();
        return kernels.engine()
                .guard()
                .attempt(
                        () -> {
                            try (Scope scope = new Scope()) {
                                // The growth is only a guess, so there is some leeway.
                                return new BlockInflation(kernels, batches, scope)
                                        .inflate(maxBytes + maxBytes / 2);
                            }
                        })
                .orElseGet(() -> InflatedBatches.none(batches.size()));
    }

    /** Frees the last launch's memory and forgets what is ahead. It can be used again. */
    @Override
    public void close() {
        ahead.clear();
        covered = 0;
        current.close();
    }
}

package io.flinkgpu.kafka.source.fetch;

import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.MemoryGuard;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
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
     * A core decompresses about 64 blocks while a warp does one, and a launch takes as long as its
     * largest block. So a block goes to the device only if the launch holds at least 64 times its
     * bytes.
     */
    static final int MIN_BLOCKS = 64;

    private static final int MIN_LAUNCH_BYTES = 4 << 20;

    private final Optional<KernelDevice> device;
    private final long maxBytes;
    private final int minBlocks;
    private final BufferSupplier buffers = BufferSupplier.create();

    /** The batches that the walk has yet to reach, in its order. */
    private final Deque<CompressedBatch> pending = new ArrayDeque<>();

    private InflatedBatches current = InflatedBatches.none(0);

    /**
     * How many of the first pending batches the last launch has dealt with, or left to the host.
     */
    private int launched;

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
                    CompressedBatch.of(batch, buffers).ifPresent(pending::add);
                }
            }
        } catch (InvalidRecordException seenAgainByTheWalk) {
            // The walk ends there too.
        }
    }

    /** Whether {@link #placeOf} would free the batches that it has given so far. */
    boolean needsLaunchFor(RecordBatchHeader batch) {
        return launched == 0 && isNext(batch);
    }

    private boolean isNext(RecordBatchHeader batch) {
        return !pending.isEmpty() && pending.element().header().isAt(batch.bytes(), batch.start());
    }

    /**
     * The walk calls this for every batch in turn. Returns the batch's place among {@link
     * #current}, or null if it is for the host.
     */
    InflatedBatches.@Nullable Place placeOf(RecordBatchHeader batch) {
        if (!isNext(batch)) {
            return null;
        } else if (launched == 0) {
            launched = launch();
        }
        return advance();
    }

    private InflatedBatches.@Nullable Place advance() {
        RecordBatchHeader batch = pending.remove().header();
        launched = Math.max(0, launched - 1);
        return current.take(batch);
    }

    InflatedBatches current() {
        return current;
    }

    /** Forgets what the walk has not reached of a part, whose memory may then be freed. */
    @SuppressWarnings("ReferenceEquality") // A buffer's equals compares its content.
    void discardRestOf(ByteBuffer batches) {
        while (!pending.isEmpty() && pending.element().header().bytes() == batches) {
            advance();
        }
    }

    /** Decompresses what it can of the next batches, and returns how many it has dealt with. */
    private int launch() {
        List<CompressedBatch> next = new ArrayList<>();
        long compressed = 0;
        for (CompressedBatch batch : pending) {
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
        // The launch may have ended before the last chosen batch.
        return current.covered < chosen.length ? chosen[current.covered] : next.size();
    }

    private InflatedBatches inflate(List<CompressedBatch> batches) {
        KernelDevice kernels = device.orElseThrow();
        MemoryGuard guard = kernels.memory().guard();
        // The growth is only a guess, so there is some leeway.
        long most = maxBytes + maxBytes / 2;
        if (!guard.hasRoomFor(most)) {
            return InflatedBatches.none(batches.size());
        }
        return guard.attempt(
                        () -> {
                            try (Scope scope = new Scope()) {
                                return new BlockInflation(kernels, batches, scope).inflate(most);
                            }
                        })
                .orElseGet(() -> InflatedBatches.none(batches.size()));
    }

    /** Frees the last launch's memory and forgets the pending batches. It can be used again. */
    @Override
    public void close() {
        pending.clear();
        launched = 0;
        current.close();
    }
}

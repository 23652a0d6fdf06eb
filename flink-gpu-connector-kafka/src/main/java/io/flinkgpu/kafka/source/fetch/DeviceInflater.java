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
 * Decompresses record batches on the device, just before the {@link RecordWalker} reaches them.
 *
 * <p>The {@link DirectFetch} first announces all responses that have arrived, with {@link #expect}.
 * One launch then takes many record batches, of any partitions and codecs. If they decompress to
 * more than the limit, there are several launches, each when the walk has reached its first record
 * batch. Whatever the device does not decompress is left to the {@link HostInflater}.
 *
 * <p>The {@link DirectFetch} closes it after each round of responses. Only the fetcher thread uses
 * it.
 */
final class DeviceInflater implements Resource {
    /**
     * A block goes to the device only if the launch holds at least this many times its bytes. A CPU
     * core decompresses about 64 blocks while a warp does one, and a launch takes as long as its
     * largest block.
     */
    static final int MIN_BLOCKS = 64;

    private static final int MIN_LAUNCH_BYTES = 4 << 20;

    private final Optional<KernelDevice> device;
    private final long maxBytes;
    private final int minBlocks;
    private final BufferSupplier buffers = BufferSupplier.create();

    /** The record batches that the walk has yet to reach, in the order of the walk. */
    private final Deque<CompressedRecordBatch> pending = new ArrayDeque<>();

    private InflatedRecordBatches current = InflatedRecordBatches.none(0);

    /**
     * How many of the first pending record batches the last launch has decompressed or left to the
     * host.
     */
    private int launched;

    /** The estimated ratio of decompressed to compressed bytes, taken from the last launch. */
    private double expansionRatio = 4;

    /**
     * Creates an inflater that holds no memory yet.
     *
     * @param device if empty, every record batch is left to the host
     * @param batchBytes about how many bytes one launch should decompress to
     * @param minBlocks {@link #MIN_BLOCKS}, except in tests
     */
    DeviceInflater(Optional<KernelDevice> device, int batchBytes, int minBlocks) {
        this.device = device;
        this.maxBytes = Math.max(batchBytes, MIN_LAUNCH_BYTES);
        this.minBlocks = minBlocks;
    }

    /**
     * Announces one partition's record batches in a response. The walk must reach them in the order
     * of these calls.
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
                    CompressedRecordBatch.of(batch, buffers).ifPresent(pending::add);
                }
            }
        } catch (InvalidRecordException reportedByRecordWalker) {
            // The walk stops at the same record batch, and reports it.
        }
    }

    /**
     * Returns whether {@link #placeOf} would start a new launch for this record batch, which
     * releases the results of the last launch.
     */
    boolean needsLaunchFor(RecordBatchHeader batch) {
        return launched == 0 && isNext(batch);
    }

    private boolean isNext(RecordBatchHeader batch) {
        return !pending.isEmpty() && pending.element().header().isAt(batch.bytes(), batch.start());
    }

    /**
     * Returns where a record batch lies in {@link #current}, or null if the host must read it. The
     * walk must call this for every record batch, in order.
     */
    InflatedRecordBatches.@Nullable Place placeOf(RecordBatchHeader batch) {
        if (!isNext(batch)) {
            return null;
        } else if (launched == 0) {
            launched = launch();
        }
        return advance();
    }

    private InflatedRecordBatches.@Nullable Place advance() {
        RecordBatchHeader batch = pending.remove().header();
        launched = Math.max(0, launched - 1);
        return current.take(batch);
    }

    /** Returns the results of the last launch, which stay valid until the next launch. */
    InflatedRecordBatches current() {
        return current;
    }

    /**
     * Forgets the record batches in this buffer that the walk has not reached, so that it can be
     * freed.
     */
    @SuppressWarnings("ReferenceEquality") // A buffer's equals compares its content.
    void discardRestOf(ByteBuffer batches) {
        while (!pending.isEmpty() && pending.element().header().bytes() == batches) {
            advance();
        }
    }

    /**
     * Decompresses the suitable ones among the next pending record batches. Returns how many
     * pending record batches are thereby decompressed or left to the host.
     */
    private int launch() {
        List<CompressedRecordBatch> next = new ArrayList<>();
        long compressed = 0;
        for (CompressedRecordBatch batch : pending) {
            if (compressed * expansionRatio >= maxBytes) {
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
        List<CompressedRecordBatch> batches = Arrays.stream(chosen).mapToObj(next::get).toList();

        current.close();
        current = batches.isEmpty() ? InflatedRecordBatches.none(0) : inflate(batches);
        long consumed =
                batches.stream()
                        .limit(current.covered)
                        .mapToLong(CompressedRecordBatch::compressedBytes)
                        .sum();
        // Without a result the estimate shrinks. Otherwise a few record batches with an unusually
        // high ratio would keep all later ones on the host.
        expansionRatio =
                Math.max(
                        1,
                        current.bytes > 0
                                ? (double) current.bytes / consumed
                                : 0.9 * expansionRatio);
        // The launch may have reached its limit before the last chosen record batch.
        return current.covered < chosen.length ? chosen[current.covered] : next.size();
    }

    private InflatedRecordBatches inflate(List<CompressedRecordBatch> batches) {
        KernelDevice kernels = device.orElseThrow();
        MemoryGuard guard = kernels.memory().guard();
        // The ratio is only an estimate, so the launch may exceed the limit by half.
        long most = maxBytes + maxBytes / 2;
        if (!guard.hasRoomFor(most)) {
            return InflatedRecordBatches.none(batches.size());
        }
        return guard.attempt(
                        () -> {
                            try (Scope scope = new Scope()) {
                                return new InflateLaunch(kernels, batches, scope).inflate(most);
                            }
                        })
                .orElseGet(() -> InflatedRecordBatches.none(batches.size()));
    }

    /**
     * Frees the last launch's memory and forgets the pending record batches. The object stays
     * usable.
     */
    @Override
    public void close() {
        pending.clear();
        launched = 0;
        current.close();
    }
}

package io.flinkgpu.kafka.sink.encode;

import io.flinkgpu.core.Cancellation;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.kernel.Codec;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Indexes;
import java.io.IOException;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * Writes tables to Kafka as ready-made record batches. On the device it encodes the keys and values
 * ({@link KeysAndValues}), sorts the rows by partition and frames their records ({@link
 * RecordFramer}), and compresses those ({@link BatchCompressor}). The device's memory is free again
 * before the first batch is sent, which may wait for a broker.
 *
 * <p>Rows go to the fallback if the device has no room, or if Kafka's producer may refuse one of
 * them. Both ways lead into the same producer's queues, so the order holds, and the errors are the
 * producer's own. Only the sink writer's thread uses this.
 */
@Internal
public final class DirectProduce {
    /** Keeps the sum of all keys, values and headers of one launch within 32 bits. */
    private static final long MAX_PART_BYTES = 128 << 20;

    private static final int MIN_RANGE_ROWS = 1024;

    /** Writes the first rows of a table through Kafka's producer. */
    public interface Fallback {
        void write(GpuTable table, int rows) throws IOException, InterruptedException;
    }

    /** Hears of the rows that have gone to the producer as batches. */
    public interface Listener {
        void produced(int rows, int encodedOnGpu);
    }

    private final Engine engine;
    private final KernelDevice device;
    private final RecordLayout layout;
    private final @Nullable MessageEncoder keys;
    private final MessageEncoder values;
    private final long maxBytes;
    private final BatchProducer producer;
    private final Fallback fallback;
    private final Listener listener;

    /**
     * @param maxBytes about how many bytes of values, and of keys, to make at a time
     */
    public DirectProduce(
            Engine engine,
            KernelDevice device,
            RecordLayout layout,
            @Nullable PreparedSerializer key,
            PreparedSerializer value,
            long maxBytes,
            BatchProducer producer,
            Fallback fallback,
            Listener listener) {
        this.engine = engine;
        this.device = device;
        this.layout = layout;
        this.keys = key == null ? null : new MessageEncoder(device, key);
        this.values = new MessageEncoder(device, value);
        this.maxBytes = Math.min(maxBytes, MAX_PART_BYTES);
        this.producer = producer;
        this.fallback = fallback;
        this.listener = listener;
    }

    public void write(GpuTable table) throws IOException, InterruptedException {
        try (GpuTable loaded = engine.load(table)) {
            int count = loaded.rowCount();
            for (int from = writeFirstRows(loaded), last = from; from < count; from += last) {
                // Measuring all remaining rows for each range would take quadratic time.
                int to = (int) Math.min(count, from + Math.max(MIN_RANGE_ROWS, 2L * last));
                Cancellation.check();
                try (GpuTable rest = engine.gather(loaded, Indexes.range(from, to))) {
                    last = writeFirstRows(rest);
                }
            }
        }
    }

    /** Returns how many it has written, which is at least one. */
    private int writeFirstRows(GpuTable table) throws IOException, InterruptedException {
        int rows = table.rowCount();
        Routing routing = producer.route(rows);
        int encodedOnGpu = 0;
        Optional<OnHost> framed = Optional.empty();
        try (KeysAndValues parts =
                engine.memory()
                        .guard()
                        .attempt(() -> new KeysAndValues(table, keys, values, maxBytes))
                        .orElse(null)) {
            if (parts != null) {
                parts.completeOnHost(layout);
                rows = parts.rows();
                encodedOnGpu = parts.rowsEncodedOnGpu();
                framed =
                        engine.memory()
                                .guard()
                                .attempt(() -> frame(table, parts, routing), OnHost::move);
            }
        }
        try (OnHost host = framed.orElse(null)) {
            if (host == null || host.batches().isEmpty()) {
                fallback.write(table, rows);
                return rows;
            }
            for (FramedBatch batch : host.batches()) {
                producer.send(batch);
            }
        }
        listener.produced(rows, encodedOnGpu);
        return rows;
    }

    /** Batches and the host memory in which they lie. There are none if a row was refused. */
    private record OnHost(List<FramedBatch> batches, Scope memory) implements Resource {
        /**
         * Returns a new owner of the batches and their memory. Closing this one then frees nothing.
         */
        OnHost move() {
            Scope moved = new Scope();
            memory.moveTo(moved);
            return new OnHost(batches, moved);
        }

        @Override
        public void close() {
            memory.close();
        }
    }

    private OnHost frame(GpuTable table, KeysAndValues parts, Routing routing) {
        Optional<Codec> codec = producer.codec().filter(device::hasRoomToCompress);
        try (Scope result = new Scope();
                Scope scope = new Scope()) {
            List<FramedBatch> batches =
                    new RecordFramer(
                                    device,
                                    table,
                                    parts,
                                    layout,
                                    routing,
                                    producer.maxRecordBytes(),
                                    scope)
                            .frame(
                                    Math.min(
                                            producer.batchBytes(),
                                            BatchCompressor.largestBatch(codec)))
                            .map(
                                    records ->
                                            BatchCompressor.toHost(
                                                    device, records, codec, scope, result))
                            .orElse(List.of());
            return new OnHost(batches, result).move();
        }
    }

    /** Waits until the brokers have answered for every batch. */
    public void flush() {
        producer.flush();
    }
}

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
 * The direct produce, which writes tables to Kafka as finished record batches. On the device it
 * encodes the keys and values ({@link EncodedKeysAndValues}), sorts the rows by partition and
 * frames them as records ({@link RecordFramer}), and compresses those ({@link
 * RecordBatchCompressor}). It frees that device memory before it passes the first record batch to
 * the {@link RecordBatchProducer}, which may wait for a broker.
 *
 * <p>Rows go to the {@link Fallback} instead if the device lacks the memory, or if Kafka's producer
 * might reject one of them. Both paths lead into the same producer's queues, so the order is kept,
 * and any error is the producer's own.
 *
 * <p>The sink's writer owns it, and uses it only on the task thread. It borrows each table, and
 * holds no memory between calls.
 */
@Internal
public final class DirectProduceWriter {
    /** Keeps the sum of all keys, values and headers of one launch within 32 bits. */
    private static final long MAX_PART_BYTES = 128 << 20;

    private static final int MIN_RANGE_ROWS = 1024;

    /**
     * Writes the first {@code rows} rows of a table one by one, through {@code KafkaProducer.send}.
     */
    public interface Fallback {
        void write(GpuTable table, int rows) throws IOException, InterruptedException;
    }

    /** Is told how many rows have gone to the producer in record batches, for the metrics. */
    public interface Listener {
        void produced(int rows, int encodedOnGpu);
    }

    private final Engine engine;
    private final KernelDevice device;
    private final RecordLayout layout;
    private final @Nullable MessageEncoder keys;
    private final MessageEncoder values;
    private final long maxBytes;
    private final RecordBatchProducer producer;
    private final Fallback fallback;
    private final Listener listener;

    /**
     * Creates a writer.
     *
     * @param key null if the records have no key
     * @param maxBytes about how many bytes of values, and as many of keys, to encode at a time
     */
    public DirectProduceWriter(
            Engine engine,
            KernelDevice device,
            RecordLayout layout,
            @Nullable PreparedSerializer key,
            PreparedSerializer value,
            long maxBytes,
            RecordBatchProducer producer,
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

    /** Writes all rows of a table, in several ranges if their messages are too large for one. */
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

    /**
     * Writes as many of the first rows as fit the size limit, at least one, and returns their
     * number.
     */
    private int writeFirstRows(GpuTable table) throws IOException, InterruptedException {
        int rows = table.rowCount();
        PartitionRouting routing = producer.route(rows);
        int encodedOnGpu = 0;
        Optional<OnHost> framed = Optional.empty();
        try (EncodedKeysAndValues parts =
                engine.memory()
                        .guard()
                        .attempt(() -> new EncodedKeysAndValues(table, keys, values, maxBytes))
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
            for (FramedRecordBatch batch : host.batches()) {
                producer.send(batch);
            }
        }
        listener.produced(rows, encodedOnGpu);
        return rows;
    }

    /**
     * Record batches and the host memory that holds them. There are none if a row needs the
     * fallback.
     */
    private record OnHost(List<FramedRecordBatch> batches, Scope memory) implements Resource {
        /**
         * Returns a new owner of the record batches and their memory. Closing this one then frees
         * nothing.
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

    private OnHost frame(GpuTable table, EncodedKeysAndValues parts, PartitionRouting routing) {
        Optional<Codec> codec = producer.codec().filter(device::hasRoomToCompress);
        try (Scope result = new Scope();
                Scope scope = new Scope()) {
            List<FramedRecordBatch> batches =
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
                                            RecordBatchCompressor.largestBatch(codec)))
                            .map(
                                    records ->
                                            RecordBatchCompressor.toHost(
                                                    device, records, codec, scope, result))
                            .orElse(List.of());
            return new OnHost(batches, result).move();
        }
    }

    /** Waits until the brokers have answered for every record batch. */
    public void flush() {
        producer.flush();
    }
}

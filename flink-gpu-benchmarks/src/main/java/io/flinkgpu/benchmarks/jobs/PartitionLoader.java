package io.flinkgpu.benchmarks.jobs;

import io.flinkgpu.testing.EmbeddedKafka;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.LongFunction;
import org.apache.flink.util.function.FunctionWithException;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Writes one partition's share of a topic's events through Kafka's producer. The calling thread
 * sends and compresses a chunk of them while a second thread generates the next.
 */
final class PartitionLoader implements Callable<PartitionLoader.Loaded> {
    private static final int CHUNK_EVENTS = 4096;

    /** Long enough that a record batch is sent only when it is full. */
    private static final int LINGER_MILLIS = 10_000;

    /**
     * What was written to a partition.
     *
     * @param bytes the size of all messages, before any compression
     * @param batchBytes the mean size of the latest record batches, or NaN if there were none
     */
    record Loaded(long bytes, double batchBytes) {}

    private final EmbeddedKafka kafka;
    private final TopicPartition partition;
    private final int partitions;
    private final long events;
    private final LongFunction<String> generator;
    private final EventEncoding encoding;
    private final FunctionWithException<String, byte[], IOException> encoder;
    private long nextEvent;

    /**
     * Creates a loader. {@code partitions} and {@code events} are the numbers for the whole topic.
     */
    PartitionLoader(
            EmbeddedKafka kafka,
            TopicPartition partition,
            int partitions,
            long events,
            LongFunction<String> generator,
            EventEncoding encoding)
            throws Exception {
        this.kafka = kafka;
        this.partition = partition;
        this.partitions = partitions;
        this.events = events;
        this.generator = generator;
        this.encoding = encoding;
        encoder = encoding.newEncoder();
        nextEvent = partition.partition();
    }

    @Override
    public Loaded call() throws Exception {
        AtomicReference<@Nullable Exception> failure = new AtomicReference<>();
        Callback noteFailure =
                (metadata, e) -> {
                    if (e != null) {
                        failure.set(e);
                    }
                };
        ExecutorService generating = Executors.newSingleThreadExecutor();
        try (KafkaProducer<byte[], byte[]> producer =
                kafka.producer(
                        Map.of(
                                "batch.size",
                                encoding.batchBytes(),
                                "linger.ms",
                                LINGER_MILLIS,
                                "send.buffer.bytes",
                                -1,
                                "compression.type",
                                encoding.compression()))) {
            long bytes = 0;
            List<byte[]> chunk = nextChunk();
            while (!chunk.isEmpty() && failure.get() == null) {
                Future<List<byte[]>> next = generating.submit(this::nextChunk);
                for (byte[] message : chunk) {
                    var unused =
                            producer.send(
                                    new ProducerRecord<>(
                                            partition.topic(),
                                            partition.partition(),
                                            null,
                                            message),
                                    noteFailure);
                    bytes += message.length;
                }
                chunk = next.get();
            }
            producer.flush();
            if (failure.get() != null) {
                throw new IOException(
                        "The broker did not take the events. Is there room in its folder?",
                        failure.get());
            }
            return new Loaded(bytes, meanBatchBytes(producer));
        } finally {
            generating.shutdownNow();
        }
    }

    private List<byte[]> nextChunk() throws IOException {
        List<byte[]> chunk = new ArrayList<>(CHUNK_EVENTS);
        for (; nextEvent < events && chunk.size() < CHUNK_EVENTS; nextEvent += partitions) {
            chunk.add(encoder.apply(generator.apply(nextEvent)));
        }
        return chunk;
    }

    private static double meanBatchBytes(KafkaProducer<?, ?> producer) {
        return producer.metrics().values().stream()
                .filter(metric -> metric.metricName().name().equals("batch-size-avg"))
                .mapToDouble(metric -> (Double) metric.metricValue())
                .findAny()
                .orElse(Double.NaN);
    }
}

package io.flinkgpu.tools.bench;

import io.flinkgpu.testing.EmbeddedKafka;
import java.io.IOException;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.LongFunction;
import java.util.function.Supplier;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.util.function.FunctionWithException;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * A topic of events, dealt out to the partitions in turn.
 *
 * @param bytes the size of all its messages, before any compression
 */
record EventTopic(
        String servers, String name, String format, int partitions, long events, long bytes) {
    /** Both sides tune their consumers alike. */
    static final Map<String, String> CONSUMER =
            Map.of(
                    "max.partition.fetch.bytes",
                    String.valueOf(8 << 20),
                    "receive.buffer.bytes",
                    "-1",
                    "max.poll.records",
                    "10000");

    /** Loads the events with a thread, and a generator, for each partition. */
    static EventTopic load(
            EmbeddedKafka kafka,
            Supplier<LongFunction<String>> generators,
            int partitions,
            long events,
            EventEncoding encoding)
            throws InterruptedException, ExecutionException {
        String name = kafka.newTopic(partitions);
        Map<String, Object> settings =
                Map.of(
                        "batch.size",
                        512 << 10,
                        "linger.ms",
                        50,
                        "send.buffer.bytes",
                        -1,
                        "compression.type",
                        encoding.compression());
        ExecutorService threads = Executors.newFixedThreadPool(partitions);
        try {
            List<Callable<Long>> loaders =
                    IntStream.range(0, partitions)
                            .<Callable<Long>>mapToObj(
                                    partition ->
                                            () -> {
                                                try (KafkaProducer<byte[], byte[]> producer =
                                                        kafka.producer(settings)) {
                                                    return loadPartition(
                                                            producer,
                                                            generators.get(),
                                                            encoding.newEncoder(),
                                                            name,
                                                            partition,
                                                            partitions,
                                                            events);
                                                }
                                            })
                            .toList();
            long bytes = 0;
            for (Future<Long> loader : threads.invokeAll(loaders)) {
                bytes += loader.get();
            }
            return new EventTopic(
                    kafka.bootstrapServers(), name, encoding.format(), partitions, events, bytes);
        } finally {
            threads.shutdownNow();
        }
    }

    private static long loadPartition(
            KafkaProducer<byte[], byte[]> producer,
            LongFunction<String> generator,
            FunctionWithException<String, byte[], IOException> encoder,
            String topic,
            int partition,
            int partitions,
            long events)
            throws IOException {

        AtomicReference<@Nullable Exception> failure = new AtomicReference<>();
        Callback noteFailure =
                (metadata, e) -> {
                    if (e != null) {
                        failure.set(e);
                    }
                };
        long bytes = 0;
        for (long number = partition;
                number < events && failure.get() == null;
                number += partitions) {
            byte[] message = encoder.apply(generator.apply(number));
            var unused =
                    producer.send(
                            new ProducerRecord<>(topic, partition, null, message), noteFailure);
            bytes += message.length;
        }
        producer.flush();
        if (failure.get() != null) {
            throw new IOException(
                    "The broker did not take the events. Is there room in java.io.tmpdir?",
                    failure.get());
        }
        return bytes;
    }

    /** The options of a Kafka table over this topic. */
    Map<String, String> options() {
        return Map.of("topic", name, "format", format, "properties.bootstrap.servers", servers);
    }

    /** The same for a table that ends after so many events. */
    Map<String, String> optionsForFirst(long count) {
        Map<String, String> options = new HashMap<>(options());
        options.put("scan.bounded.mode", "specific-offsets");
        options.put(
                "scan.bounded.specific-offsets",
                endOfFirst(count).entrySet().stream()
                        .map(
                                end ->
                                        "partition:"
                                                + end.getKey().partition()
                                                + ",offset:"
                                                + end.getValue())
                        .collect(Collectors.joining(";")));
        return options;
    }

    /** For each partition, the offset at which the first so many events end. */
    Map<TopicPartition, Long> endOfFirst(long count) {
        return IntStream.range(0, partitions)
                .boxed()
                .collect(
                        Collectors.toMap(
                                partition -> new TopicPartition(name, partition),
                                partition -> (count - partition + partitions - 1) / partitions));
    }
}

package io.flinkgpu.benchmarks.jobs;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.kafka.source.fetch.Cursor;
import io.flinkgpu.kafka.source.fetch.DirectFetch;
import io.flinkgpu.kafka.source.reader.TableReaders;
import java.io.IOException;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Properties;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.LongAdder;
import org.apache.kafka.clients.consumer.ConsumerConfig;

/**
 * Fetches a topic into pinned memory, checks it and finds its messages, with nothing behind that.
 * No job over the topic can be faster.
 */
final class FetchAlone {
    private FetchAlone() {}

    /** Of the median run, after one that warms. A thread reads each partition. */
    static double eventsPerSecond(EventTopic topic, Engine engine, BatchLimits limits, int runs)
            throws Exception {
        List<Callable<Long>> readers =
                topic.endOfFirst(topic.events()).entrySet().stream()
                        .<Callable<Long>>map(
                                end ->
                                        () ->
                                                read(
                                                        topic,
                                                        new Cursor(end.getKey(), 0, end.getValue()),
                                                        engine,
                                                        limits))
                        .toList();
        ExecutorService threads = Executors.newFixedThreadPool(readers.size());
        try {
            double[] rates = new double[1 + runs];
            for (int run = 0; run < rates.length; run++) {
                long start = System.nanoTime();
                long events = 0;
                for (Future<Long> reader : threads.invokeAll(readers)) {
                    events += reader.get();
                }
                rates[run] = events * 1e9 / (System.nanoTime() - start);
            }
            Arrays.sort(rates, 1, rates.length);
            return rates[1 + (runs - 1) / 2];
        } finally {
            threads.shutdownNow();
        }
    }

    /** One that fails where a job's would leave a partition to its consumer. */
    static DirectFetch open(String servers, Engine engine, int batchBytes) {
        Properties properties = new Properties();
        properties.putAll(EventTopic.CONSUMER);
        properties.put(ConsumerConfig.BOOTSTRAP_SERVERS_CONFIG, servers);
        properties.put(ConsumerConfig.CLIENT_ID_CONFIG, "fetch-alone");
        TableReaders.tune(properties);
        return new DirectFetch(
                properties,
                engine,
                batchBytes,
                (given, reason) -> {
                    throw new IllegalStateException("The fetch gave up, since " + reason + ".");
                });
    }

    private static long read(EventTopic topic, Cursor cursor, Engine engine, BatchLimits limits)
            throws IOException, InterruptedException {
        LongAdder events = new LongAdder();
        try (DirectFetch fetch = open(topic.servers(), engine, limits.maxBytes())) {
            fetch.take(cursor);
            while (!cursor.isFinished()) {
                fetch.poll(
                        Duration.ofMillis(100),
                        (partition, records) -> events.add(records.count()));
            }
        }
        return events.sum();
    }
}

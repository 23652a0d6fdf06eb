package io.flinkgpu.benchmarks.jobs;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.kafka.source.fetch.Cursor;
import io.flinkgpu.kafka.source.fetch.DirectFetch;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.Arrays;
import java.util.function.LongSupplier;
import org.apache.kafka.common.TopicPartition;

/**
 * Reads a job's results, and counts how long after its event was due each one comes. It uses the
 * direct fetch, since a consumer would be nearly at its own limit.
 */
final class Latencies implements AutoCloseable {
    private static final ByteBuffer TIME_FIELD = UTF_8.encode(PacedSender.TIME_FIELD);
    private static final int MOST_MILLIS = 600_000;
    private static final int FETCH_BYTES = 8 << 20;

    private final DirectFetch fetch;
    private final long[] byMillis = new long[MOST_MILLIS + 1];
    private long received;

    /** Neighbours mostly share their time, which is slow to parse. */
    private ByteBuffer lastText = ByteBuffer.allocate(0);

    private long lastMillis;

    Latencies(String servers, String topic, int partitions, Engine engine) {
        fetch = FetchAlone.open(servers, engine, FETCH_BYTES);
        for (int partition = 0; partition < partitions; partition++) {
            fetch.take(new Cursor(new TopicPartition(topic, partition), 0, Long.MAX_VALUE));
        }
    }

    /** How many results there have been. */
    long received() {
        return received;
    }

    /**
     * Takes what comes within a short wait. The clock is that of the events, and those due before a
     * time do not count.
     */
    void poll(LongSupplier clock, long countedFrom) throws IOException, InterruptedException {
        fetch.poll(
                Duration.ofMillis(100),
                (partition, results) -> {
                    long now = clock.getAsLong();
                    for (int result = 0; result < results.count(); result++) {
                        long due = timeOf(results.bytes(), results.valueStart(result));
                        if (due >= countedFrom) {
                            byMillis[(int) Math.max(0, Math.min(MOST_MILLIS, now - due))]++;
                        }
                    }
                    received += results.count();
                });
    }

    private long timeOf(ByteBuffer json, int start) {
        int from = start;
        while (json.get(from + 2) != TIME_FIELD.get(2)
                || !json.slice(from, TIME_FIELD.limit()).equals(TIME_FIELD)) {
            from++;
        }
        from += TIME_FIELD.limit();
        int length = 0;
        while (json.get(from + length) != '"') {
            length++;
        }
        ByteBuffer text = json.slice(from, length);
        if (!text.equals(lastText)) {
            lastText = ByteBuffer.allocate(length).put(text).flip();
            lastMillis = NexmarkEvents.millisOf(new String(lastText.array(), UTF_8));
        }
        return lastMillis;
    }

    /** The milliseconds within which this share of the counted results came. */
    long quantile(double share) {
        long left = (long) Math.ceil(share * Arrays.stream(byMillis).sum());
        int millis = 0;
        for (; left > byMillis[millis]; millis++) {
            left -= byMillis[millis];
        }
        return millis;
    }

    @Override
    public void close() throws IOException {
        fetch.close();
    }
}

package io.flinkgpu.tools.bench;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.time.Duration;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Map;
import java.util.function.LongSupplier;
import java.util.stream.IntStream;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** Reads a job's results, and counts how long after its event was due each one comes. */
final class Latencies implements AutoCloseable {
    private static final byte[] TIME_FIELD = "\"dateTime\":\"".getBytes(UTF_8);
    private static final int MOST_MILLIS = 600_000;

    private final KafkaConsumer<byte[], byte[]> consumer;
    private final long[] byMillis = new long[MOST_MILLIS + 1];
    private long received;

    /** Neighbours mostly share their time, which is slow to parse. */
    private byte[] lastText = {};

    private long lastMillis;

    Latencies(String servers, String topic, int partitions) {
        Map<String, Object> settings = new HashMap<>(EventTopic.CONSUMER);
        settings.put(ConsumerConfig.BOOTSTRAP_SERVERS_CONFIG, servers);
        settings.put(ConsumerConfig.AUTO_OFFSET_RESET_CONFIG, "earliest");
        consumer =
                new KafkaConsumer<>(
                        settings, new ByteArrayDeserializer(), new ByteArrayDeserializer());
        consumer.assign(
                IntStream.range(0, partitions)
                        .mapToObj(partition -> new TopicPartition(topic, partition))
                        .toList());
    }

    /** How many results there have been. */
    long received() {
        return received;
    }

    /**
     * Takes what comes within a short wait. The clock is that of the events, and those due before a
     * time do not count.
     */
    void poll(LongSupplier clock, long countedFrom) {
        ConsumerRecords<byte[], byte[]> results = consumer.poll(Duration.ofMillis(100));
        long now = clock.getAsLong();
        for (ConsumerRecord<byte[], byte[]> result : results) {
            long due = countedFrom == Long.MAX_VALUE ? 0 : timeOf(result.value());
            if (due >= countedFrom) {
                byMillis[(int) Math.max(0, Math.min(MOST_MILLIS, now - due))]++;
            }
        }
        received += results.count();
    }

    private long timeOf(byte[] json) {
        int from = 0;
        while (json[from + 1] != 'd'
                || !Arrays.equals(
                        json, from, from + TIME_FIELD.length, TIME_FIELD, 0, TIME_FIELD.length)) {
            from++;
        }
        from += TIME_FIELD.length;
        int to = from;
        while (json[to] != '"') {
            to++;
        }
        if (!Arrays.equals(json, from, to, lastText, 0, lastText.length)) {
            lastText = Arrays.copyOfRange(json, from, to);
            lastMillis = NexmarkEvents.millisOf(new String(lastText, UTF_8));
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
    public void close() {
        consumer.close();
    }
}

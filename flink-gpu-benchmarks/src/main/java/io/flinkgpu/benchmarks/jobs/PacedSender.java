package io.flinkgpu.benchmarks.jobs;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.util.function.LongSupplier;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Sends one partition's events at a steady rate. Each event is sent when it is due, and has that
 * time as its timestamp. The sender cycles through prebuilt events, since generating new ones would
 * take cores from the job.
 */
final class PacedSender {
    /** The JSON text that precedes the timestamp, in an event and in a result. */
    static final String TIME_FIELD = "\"dateTime\":\"";

    /**
     * A multiple of Nexmark's round of 50 events, so that people, auctions and bids keep their
     * order when the cycle repeats.
     */
    private static final int PREBUILT_EVENTS = 5000;

    private final EventTopic topic;
    private final int partition;
    private final byte[][] messages = new byte[PREBUILT_EVENTS][];
    private final int[] timestampOffsets = new int[PREBUILT_EVENTS];

    PacedSender(EventTopic topic, int partition) {
        this.topic = topic;
        this.partition = partition;
        NexmarkEvents generator = new NexmarkEvents();
        for (int index = 0; index < PREBUILT_EVENTS; index++) {
            String event = generator.event((long) index * topic.partitions() + partition);
            messages[index] = event.getBytes(US_ASCII);
            timestampOffsets[index] = event.indexOf(TIME_FIELD) + TIME_FIELD.length();
        }
    }

    /**
     * Sends this partition's share of the events.
     *
     * @param events the number of events for the whole topic
     * @param rate the events a second for the whole topic
     * @param clock the milliseconds since sending began
     */
    void send(KafkaProducer<byte[], byte[]> producer, long events, long rate, LongSupplier clock)
            throws InterruptedException {
        byte[] time = {};
        long last = -1;
        for (long number = partition; number < events; number += topic.partitions()) {
            long due = number * 1000 / rate;
            if (due > last) {
                last = due;
                time = NexmarkEvents.timeAt(due).getBytes(US_ASCII);
                while (clock.getAsLong() < due) {
                    Thread.sleep(1);
                }
            }
            int index = (int) (number / topic.partitions() % PREBUILT_EVENTS);
            System.arraycopy(time, 0, messages[index], timestampOffsets[index], time.length);
            // The producer copies the message before it returns.
            var unused =
                    producer.send(
                            new ProducerRecord<>(topic.name(), partition, null, messages[index]));
        }
    }
}

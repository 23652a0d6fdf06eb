package io.flinkgpu.benchmarks.jobs;

import static java.nio.charset.StandardCharsets.US_ASCII;

import java.util.function.LongSupplier;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;

/**
 * Sends one partition's events, each when it is due and with that for its time. It repeats a stock
 * of events, since making new ones would take cores from the job.
 */
final class PacedSender {
    /** What comes before an event's time, also in a result. */
    static final String TIME_FIELD = "\"dateTime\":\"";

    /** A multiple of the events' round, so that their types keep their order. */
    private static final int STOCK = 5000;

    private final EventTopic topic;
    private final int partition;
    private final byte[][] messages = new byte[STOCK][];
    private final int[] timesAt = new int[STOCK];

    PacedSender(EventTopic topic, int partition) {
        this.topic = topic;
        this.partition = partition;
        NexmarkEvents generator = new NexmarkEvents();
        for (int index = 0; index < STOCK; index++) {
            String event = generator.event((long) index * topic.partitions() + partition);
            messages[index] = event.getBytes(US_ASCII);
            timesAt[index] = event.indexOf(TIME_FIELD) + TIME_FIELD.length();
        }
    }

    /** Its share of so many events, at so many a second of a clock in milliseconds. */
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
            int index = (int) (number / topic.partitions() % STOCK);
            System.arraycopy(time, 0, messages[index], timesAt[index], time.length);
            // The producer copies the message before it returns.
            var unused =
                    producer.send(
                            new ProducerRecord<>(topic.name(), partition, null, messages[index]));
        }
    }
}

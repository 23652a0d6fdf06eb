package io.flinkgpu.kafka.fetch;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.TaskRuntime;
import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Properties;
import java.util.Set;
import org.apache.flink.annotation.Internal;
import org.apache.flink.metrics.groups.SourceReaderMetricGroup;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads a subtask's partitions, each either by the {@link DirectFetch} or by the consumer. The
 * consumer has all of them assigned, and those of the direct fetch paused. A partition that the
 * direct fetch gives up stays with the consumer until that has made progress.
 */
@Internal
public final class Partitions implements AutoCloseable {
    private static final Logger LOG = LoggerFactory.getLogger(Partitions.class);

    /** Nothing cuts a wait short, so this is also how long other work for the thread can wait. */
    private static final Duration WAIT = Duration.ofMillis(20);

    /** Where the two take turns. */
    private static final Duration SHORT_WAIT = Duration.ofMillis(2);

    private static final Duration FIRST_STAY = Duration.ofMillis(50);
    private static final Duration LONGEST_STAY = Duration.ofSeconds(30);
    private static final Set<String> PLAIN_DESERIALIZERS =
            Set.of(ByteArrayDeserializer.class.getName(), ByteBufferDeserializer.class.getName());

    /** A partition's latest time with the consumer. */
    private record Stay(long since, Duration atLeast) {}

    private final KafkaConsumer<?, ?> consumer;
    private final PausedOnConsumer paused;
    private final FetchMetrics metrics;
    private final @Nullable DirectFetch direct;
    private final ConsumerRecordCopier copier = new ConsumerRecordCopier();
    private final Map<TopicPartition, Cursor> cursors = new HashMap<>();
    private final Set<Cursor> onConsumer = new HashSet<>();
    private final Map<Cursor, Stay> stays = new HashMap<>();
    private long lastConsumerPoll = System.nanoTime();
    private boolean busy;

    /**
     * @param properties those with which the consumer was made
     */
    public Partitions(
            KafkaConsumer<?, ?> consumer,
            Properties properties,
            TaskRuntime runtime,
            SourceReaderMetricGroup group) {
        this.consumer = consumer;
        this.paused = new PausedOnConsumer(consumer, properties);
        this.metrics = new FetchMetrics(group, consumer);
        this.direct =
                runtime.config().get(GpuOptions.KAFKA_DIRECT_FETCH)
                        ? openDirect(properties, runtime)
                        : null;
    }

    private @Nullable DirectFetch openDirect(Properties properties, TaskRuntime runtime) {
        String obstacle;
        if (hasInterceptors(properties)) {
            obstacle = "it has interceptors";
        } else if (!PLAIN_DESERIALIZERS.containsAll(
                List.of(
                        properties.get(ConsumerConfig.KEY_DESERIALIZER_CLASS_CONFIG),
                        properties.get(ConsumerConfig.VALUE_DESERIALIZER_CLASS_CONFIG)))) {
            obstacle = "it has a deserializer of the job's";
        } else {
            try {
                return new DirectFetch(
                        properties, runtime.engine(), runtime.limits().maxBytes(), new Events());
            } catch (LinkageError e) {
                obstacle = "the direct fetch does not fit this release of kafka-clients: " + e;
            }
        }
        LOG.info("The Kafka consumer reads all partitions, which is slower, since {}.", obstacle);
        return null;
    }

    /** Whether a consumer with these properties shows its records to code of the job's. */
    public static boolean hasInterceptors(Properties properties) {
        Object classes = properties.getOrDefault(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG, "");
        return classes instanceof List<?> list ? !list.isEmpty() : !classes.toString().isBlank();
    }

    /** Reads a partition that the consumer has just been assigned, from the consumer's position. */
    public void add(TopicPartition partition, long stop) {
        Cursor cursor = new Cursor(partition, consumer.position(partition), stop);
        cursors.put(partition, cursor);
        onConsumer.add(cursor);
        if (direct != null) {
            toDirect(cursor, direct);
        }
    }

    public Collection<Cursor> cursors() {
        return cursors.values();
    }

    /** Whether the last fetches have left records with a broker. */
    public boolean isBehind() {
        return cursors.values().stream()
                .anyMatch(cursor -> !cursor.isPaused() && cursor.lag().orElse(0) > 0);
    }

    /** Passes over a partition that has finished. */
    public void setPaused(TopicPartition partition, boolean pause) {
        Cursor cursor = cursors.get(partition);
        if (cursor != null) {
            cursor.setPaused(pause);
            tellConsumer(cursor);
        }
    }

    private void tellConsumer(Cursor cursor) {
        if (onConsumer.contains(cursor) && !cursor.isPaused()) {
            consumer.resume(Set.of(cursor.partition()));
        } else {
            consumer.pause(Set.of(cursor.partition()));
        }
    }

    /**
     * Waits briefly for records, and gives them to the sink.
     *
     * @return the nanoseconds spent on the network
     */
    public long poll(RecordSink sink) throws IOException, InterruptedException {
        boolean fetchesDirectly = direct != null && !direct.isEmpty();
        Duration wait = WAIT;
        if (fetchesDirectly && !onConsumer.isEmpty()) {
            wait = busy ? Duration.ZERO : SHORT_WAIT;
        }
        busy = false;
        RecordSink noting =
                (partition, records) -> {
                    busy = true;
                    sink.accept(partition, records);
                };
        long waited = 0;
        if (!onConsumer.isEmpty()) {
            waited += pollConsumer(wait, noting);
        } else if (System.nanoTime() - lastConsumerPoll > WAIT.toNanos()) {
            // Its commits need polls too.
            waited += pollConsumer(Duration.ZERO, noting);
        }
        if (fetchesDirectly) {
            waited += requireNonNull(direct).poll(wait, noting);
        }
        metrics.update(cursors.values(), onConsumer.size());
        return waited;
    }

    private long pollConsumer(Duration wait, RecordSink sink) throws InterruptedException {
        paused.tend();
        long start = System.nanoTime();
        ConsumerRecords<?, ?> polled = consumer.poll(wait);
        lastConsumerPoll = System.nanoTime();
        for (Cursor cursor : List.copyOf(onConsumer)) {
            List<? extends ConsumerRecord<?, ?>> records = polled.records(cursor.partition());
            copier.copy(records, cursor, sink);
            boolean progressed = follow(cursor, records);
            if (direct != null && progressed && !cursor.isFinished() && mayReturn(cursor)) {
                toDirect(cursor, direct);
            }
        }
        return lastConsumerPoll - start;
    }

    /** Moves the cursor to the consumer's position, and tells whether that was elsewhere. */
    private boolean follow(Cursor cursor, List<? extends ConsumerRecord<?, ?>> records) {
        long offset;
        try {
            offset = consumer.position(cursor.partition(), Duration.ZERO);
        } catch (TimeoutException stillBeingResetOrValidated) {
            return false;
        }
        boolean moved = offset != cursor.position().offset();
        if (moved) {
            ConsumerRecord<?, ?> last = records.isEmpty() ? null : records.get(records.size() - 1);
            // The epoch of an earlier record would look like a truncation.
            cursor.moveTo(
                    new Cursor.Position(
                            offset,
                            last != null && last.offset() + 1 == offset
                                    ? last.leaderEpoch()
                                    : Optional.empty()));
        }
        consumer.currentLag(cursor.partition()).ifPresent(cursor::setLag);
        return moved;
    }

    private boolean mayReturn(Cursor cursor) {
        Stay stay = requireNonNull(stays.get(cursor));
        return System.nanoTime() - stay.since() >= stay.atLeast().toNanos();
    }

    private void toDirect(Cursor cursor, DirectFetch fetch) {
        onConsumer.remove(cursor);
        paused.add(cursor, stays.containsKey(cursor));
        fetch.take(cursor);
    }

    private void seek(Cursor cursor) {
        Cursor.Position position = cursor.position();
        consumer.seek(
                cursor.partition(), new OffsetAndMetadata(position.offset(), position.epoch(), ""));
    }

    /** Forgets the partitions that have reached their stop, and returns them. */
    public List<TopicPartition> removeFinished() {
        List<Cursor> finished = cursors.values().stream().filter(Cursor::isFinished).toList();
        if (!finished.isEmpty()) {
            paused.tellPositions();
        }
        for (Cursor cursor : finished) {
            cursors.remove(cursor.partition());
            onConsumer.remove(cursor);
            stays.remove(cursor);
            paused.remove(cursor);
        }
        if (!finished.isEmpty()) {
            consumer.assign(cursors.keySet());
            metrics.update(cursors.values(), onConsumer.size());
        }
        return finished.stream().map(Cursor::partition).toList();
    }

    @Override
    public void close() throws IOException {
        try (direct) {
            paused.tellPositions();
        }
    }

    private final class Events implements DirectFetch.Listener {
        /** Trouble that keeps coming back gets ever longer stays, and one line in the log. */
        @Override
        public void gaveUp(Cursor cursor, String reason) {
            long now = System.nanoTime();
            Stay last = stays.get(cursor);
            Duration atLeast = FIRST_STAY;
            if (last != null && now - last.since() < 2 * LONGEST_STAY.toNanos()) {
                atLeast = Collections.min(List.of(last.atLeast().multipliedBy(2), LONGEST_STAY));
            } else {
                LOG.info(
                        "The Kafka consumer reads {} for a while from offset {}, since {}.",
                        cursor.partition(),
                        cursor.position().offset(),
                        reason);
            }
            stays.put(cursor, new Stay(now, atLeast));
            metrics.handedOver();
            onConsumer.add(cursor);
            paused.remove(cursor);
            seek(cursor);
            tellConsumer(cursor);
        }

        @Override
        public void responded(long latencyMillis, int throttleMillis) {
            metrics.responded(latencyMillis, throttleMillis);
        }

        @Override
        public void delivered(long records, long bytes) {
            metrics.delivered(records, bytes);
        }
    }
}

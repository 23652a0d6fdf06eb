package io.flinkgpu.kafka.source.fetch;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.runtime.TaskRuntime;
import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalLong;
import java.util.Properties;
import java.util.Set;
import org.apache.flink.annotation.Internal;
import org.apache.flink.metrics.groups.SourceReaderMetricGroup;
import org.apache.flink.util.IOUtils;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.ConsumerRecords;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.consumer.OffsetAndMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.config.ConfigException;
import org.apache.kafka.common.errors.TimeoutException;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads a subtask's partitions, each either by the {@link DirectFetch} or by the consumer. The
 * consumer has all of them assigned, and those of the direct fetch paused. A partition that the
 * direct fetch gives up stays with the consumer until that has made progress. If the direct fetch
 * does not fit the release of a broker or of kafka-clients, it is closed, and the consumer reads
 * all partitions from then on. So this class itself may use only Kafka's public API.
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

    /**
     * How long a partition that the consumer has not caught up with may give nothing before that
     * counts as silence. Without a limit, a deleted topic would hold the watermark for ever.
     */
    private static final Duration LONGEST_STALL = Duration.ofSeconds(30);

    private static final Set<String> PLAIN_DESERIALIZERS =
            Set.of(ByteArrayDeserializer.class.getName(), ByteBufferDeserializer.class.getName());

    /** A partition's latest time with the consumer. */
    private record Stay(long since, Duration atLeast) {}

    private final KafkaConsumer<?, ?> consumer;
    private final PausedOnConsumer paused;
    private final FetchMetrics metrics;
    private final ConsumerRecordCopier copier = new ConsumerRecordCopier();
    private final Map<TopicPartition, Cursor> cursors = new HashMap<>();

    /** The partitions that the consumer reads, and when it got each or last made progress in it. */
    private final Map<Cursor, Long> onConsumer = new HashMap<>();

    private final Map<Cursor, Stay> stays = new HashMap<>();
    private @Nullable DirectFetch direct;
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
        this.metrics = new FetchMetrics(group);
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
                metrics.shareSensorsOf(consumer);
                return new DirectFetch(
                        properties, runtime.engine(), runtime.limits().maxBytes(), new Events());
            } catch (LinkageError | ConfigException | IllegalStateException e) {
                obstacle = describeMismatch(e);
            }
        }
        logConsumerReadsAll(obstacle);
        return null;
    }

    private static String describeMismatch(Throwable mismatch) {
        return mismatch instanceof VersionMismatchException
                ? "a broker does not have the direct fetch's protocol: " + mismatch.getMessage()
                : "the direct fetch does not fit this release of kafka-clients: " + mismatch;
    }

    private static void logConsumerReadsAll(String obstacle) {
        LOG.info("The Kafka consumer reads all partitions, which is slower, since {}.", obstacle);
    }

    /** Gives the consumer all partitions for good. */
    private void abandonDirect(Throwable mismatch) {
        logConsumerReadsAll(describeMismatch(mismatch));
        IOUtils.closeQuietly(direct);
        direct = null;
        for (Cursor cursor : cursors.values()) {
            if (!onConsumer.containsKey(cursor) && !cursor.isFinished()) {
                toConsumer(cursor);
            }
        }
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
        onConsumer.put(cursor, System.nanoTime());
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
        if (onConsumer.containsKey(cursor) && !cursor.isPaused()) {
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
        if (fetchesDirectly && direct != null) {
            try {
                waited += direct.poll(wait, noting);
            } catch (VersionMismatchException | LinkageError mismatch) {
                abandonDirect(mismatch);
            }
        }
        metrics.update(cursors.values(), onConsumer.size());
        return waited;
    }

    /**
     * Takes what the consumer has fetched in several polls. One poll of so many records could fill
     * the heap, since {@code max.poll.records} is all that bounds what it decompresses.
     */
    private long pollConsumer(Duration wait, RecordSink sink) throws InterruptedException {
        paused.tend();
        Map<Cursor, Cursor.Position> behindLastRecord = new HashMap<>();
        long start = System.nanoTime();
        ConsumerRecords<?, ?> polled = consumer.poll(wait);
        long waited = System.nanoTime() - start;
        reportLag(polled.partitions());
        int taken = 0;
        while (!polled.isEmpty()) {
            for (Cursor cursor : onConsumer.keySet()) {
                List<? extends ConsumerRecord<?, ?>> records = polled.records(cursor.partition());
                if (!records.isEmpty()) {
                    copier.copy(records, cursor, sink);
                    ConsumerRecord<?, ?> last = records.get(records.size() - 1);
                    behindLastRecord.put(
                            cursor, new Cursor.Position(last.offset() + 1, last.leaderEpoch()));
                }
            }
            taken += polled.count();
            // Commits and pauses wait for this thread, also while the sink holds it back.
            if (taken >= RecordSink.ENOUGH || Lane.since(start).compareTo(WAIT) > 0) {
                break;
            }
            polled = consumer.poll(Duration.ZERO);
        }
        lastConsumerPoll = System.nanoTime();
        for (Cursor cursor : List.copyOf(onConsumer.keySet())) {
            boolean progressed = follow(cursor, behindLastRecord.get(cursor));
            if (direct != null && progressed && !cursor.isFinished() && mayReturn(cursor)) {
                toDirect(cursor, direct);
            }
        }
        return waited;
    }

    /** Under back pressure the sink holds this thread for long, so the metrics go first. */
    private void reportLag(Set<TopicPartition> fetched) {
        for (Cursor cursor : onConsumer.keySet()) {
            if (fetched.contains(cursor.partition())) {
                consumer.currentLag(cursor.partition()).ifPresent(cursor::setLag);
            }
        }
        metrics.update(cursors.values(), onConsumer.size());
    }

    /**
     * Moves the cursor to the consumer's position, and tells whether the consumer has progressed.
     */
    private boolean follow(Cursor cursor, Cursor.@Nullable Position behindLastRecord) {
        boolean progressed = behindLastRecord != null;
        if (behindLastRecord != null) {
            cursor.moveTo(behindLastRecord);
        }
        OptionalLong lag;
        try {
            long offset = consumer.position(cursor.partition(), Duration.ZERO);
            if (offset != cursor.position().offset()) {
                // The epoch of an earlier record would look like a truncation.
                cursor.moveTo(new Cursor.Position(offset, Optional.empty()));
                progressed = true;
            }
            lag = consumer.currentLag(cursor.partition());
        } catch (TimeoutException stillBeingResetOrValidated) {
            lag = OptionalLong.empty();
        }
        lag.ifPresent(cursor::setLag);
        if (progressed || cursor.isPaused()) {
            onConsumer.put(cursor, System.nanoTime());
        }
        cursor.setStalled(
                !progressed
                        && !lag.equals(OptionalLong.of(0))
                        && Lane.since(requireNonNull(onConsumer.get(cursor)))
                                        .compareTo(LONGEST_STALL)
                                < 0);
        return progressed;
    }

    private boolean mayReturn(Cursor cursor) {
        Stay stay = requireNonNull(stays.get(cursor));
        return System.nanoTime() - stay.since() >= stay.atLeast().toNanos();
    }

    private void toDirect(Cursor cursor, DirectFetch fetch) {
        onConsumer.remove(cursor);
        paused.add(cursor, stays.containsKey(cursor));
        try {
            fetch.take(cursor);
        } catch (LinkageError mismatch) {
            abandonDirect(mismatch);
        }
    }

    private void toConsumer(Cursor cursor) {
        metrics.handedOver();
        onConsumer.put(cursor, System.nanoTime());
        paused.remove(cursor);
        cursor.setStalled(true);
        Cursor.Position position = cursor.position();
        consumer.seek(
                cursor.partition(), new OffsetAndMetadata(position.offset(), position.epoch(), ""));
        tellConsumer(cursor);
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
        try (DirectFetch closing = direct) {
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
            toConsumer(cursor);
        }

        @Override
        public void responded(long latencyMillis, int throttleMillis) {
            metrics.responded(latencyMillis, throttleMillis);
        }

        @Override
        public void delivered(long records, long bytes, long bytesOnDevice) {
            metrics.delivered(records, bytes);
            metrics.decompressedOnGpu(bytesOnDevice);
        }
    }
}

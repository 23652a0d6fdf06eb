package io.flinkgpu.testing;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.apache.flink.util.Preconditions.checkArgument;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.testing.process.Await;
import io.flinkgpu.testing.process.BrokerProcess;
import java.io.IOException;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.IntUnaryOperator;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.api.common.time.Deadline;
import org.apache.flink.util.function.FunctionUtils;
import org.apache.flink.util.function.ThrowingRunnable;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListTransactionsOptions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.TransactionState;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.jspecify.annotations.Nullable;

/**
 * A real Kafka broker that runs until it is closed or this process ends.
 *
 * <p>It runs as a child process, and needs {@code org.apache.kafka:kafka_2.13} on its class path.
 * By default that is this process's class path. To use another, set the system property {@code
 * flinkgpu.broker.classpath} to a file that contains it.
 */
@PublicEvolving
public final class EmbeddedKafka implements AutoCloseable {
    private static final Duration READ_TIMEOUT = Duration.ofMinutes(1);

    private static @Nullable EmbeddedKafka shared;

    private final BrokerProcess broker;
    private final Admin admin;
    private final AtomicInteger topics = new AtomicInteger();

    private EmbeddedKafka(BrokerProcess broker) {
        this.broker = broker;
        this.admin = Admin.create(clientSettings(Map.of()));
    }

    public static EmbeddedKafka start() throws IOException, InterruptedException {
        return start(Map.of());
    }

    /** Starts a broker with these settings overriding the defaults. */
    public static EmbeddedKafka start(Map<String, String> settings)
            throws IOException, InterruptedException {
        return new EmbeddedKafka(BrokerProcess.startSingleNode(settings));
    }

    /**
     * Starts a broker whose log lies in a new folder under {@code parent}. That folder is deleted
     * when the broker stops.
     */
    @Internal
    public static EmbeddedKafka start(Map<String, String> settings, Path parent)
            throws IOException, InterruptedException {
        return new EmbeddedKafka(BrokerProcess.startSingleNode(settings, parent));
    }

    /** Returns the broker that all tests of this process share. Do not close it. */
    public static synchronized EmbeddedKafka shared() {
        if (shared == null) {
            try {
                shared = start();
            } catch (IOException | InterruptedException e) {
                throw new IllegalStateException(e.getMessage(), e);
            }
        }
        return shared;
    }

    public String bootstrapServers() {
        return broker.address();
    }

    /** Returns an admin client, which is closed with the broker. */
    public Admin admin() {
        return admin;
    }

    public void createTopic(String name, int partitions) {
        admin.createTopics(List.of(new NewTopic(name, partitions, (short) 1)))
                .all()
                .toCompletionStage()
                .toCompletableFuture()
                .join();
        // The controller replies before the broker leads the new partitions, so wait for their
        // offsets.
        try (KafkaConsumer<byte[], byte[]> consumer = consumer()) {
            consumer.endOffsets(
                    IntStream.range(0, partitions)
                            .mapToObj(index -> new TopicPartition(name, index))
                            .toList());
        }
    }

    /** Creates a topic with a unique name, and returns that name. */
    public String newTopic(int partitions) {
        String name = "topic-" + topics.incrementAndGet();
        createTopic(name, partitions);
        return name;
    }

    /** Returns a new producer with these settings. The caller closes it. */
    public KafkaProducer<byte[], byte[]> producer(Map<String, ?> settings) {
        return new KafkaProducer<>(
                clientSettings(settings), new ByteArraySerializer(), new ByteArraySerializer());
    }

    /**
     * Writes the messages to the partitions round-robin, and waits for the acknowledgements. A null
     * is a tombstone.
     */
    public void send(String topic, List<? extends @Nullable String> messages) {
        try (KafkaProducer<byte[], byte[]> producer = producer(Map.of())) {
            int partitions = producer.partitionsFor(topic).size();
            send(producer, topic, index -> index % partitions, messages);
        }
    }

    /**
     * Writes the messages to one partition, and waits for the acknowledgements. A null is a
     * tombstone.
     */
    public void send(String topic, int partition, List<? extends @Nullable String> messages) {
        try (KafkaProducer<byte[], byte[]> producer = producer(Map.of())) {
            send(producer, topic, index -> partition, messages);
        }
    }

    private static void send(
            KafkaProducer<byte[], byte[]> producer,
            String topic,
            IntUnaryOperator partitionOf,
            List<? extends @Nullable String> messages) {
        List<Future<RecordMetadata>> results = new ArrayList<>();
        for (String message : messages) {
            byte[] value = message == null ? null : message.getBytes(UTF_8);
            results.add(
                    producer.send(
                            new ProducerRecord<>(
                                    topic, partitionOf.applyAsInt(results.size()), null, value)));
        }
        producer.flush();
        results.forEach(FunctionUtils.uncheckedConsumer(result -> result.get()));
    }

    /** Returns the values of {@link #records} as UTF-8 text, without tombstones. */
    public List<String> read(String topic) {
        return records(topic).stream()
                .map(ConsumerRecord::value)
                .filter(Objects::nonNull)
                .map(value -> new String(value, UTF_8))
                .toList();
    }

    /**
     * Returns all records that a {@code read_committed} consumer can see now, in order within each
     * partition.
     */
    public List<ConsumerRecord<byte[], byte[]>> records(String topic) {
        awaitCommits();
        try (KafkaConsumer<byte[], byte[]> consumer = consumer()) {
            List<TopicPartition> partitions =
                    consumer.partitionsFor(topic).stream()
                            .map(info -> new TopicPartition(topic, info.partition()))
                            .toList();
            checkArgument(!partitions.isEmpty(), "There is no topic %s.", topic);
            consumer.assign(partitions);
            consumer.seekToBeginning(partitions);
            Map<TopicPartition, Long> ends = consumer.endOffsets(partitions);
            List<ConsumerRecord<byte[], byte[]>> records = new ArrayList<>();
            Deadline deadline = Deadline.fromNow(READ_TIMEOUT);
            while (ends.entrySet().stream()
                    .anyMatch(end -> consumer.position(end.getKey()) < end.getValue())) {
                checkState(
                        deadline.hasTimeLeft(),
                        "Could not read %s within %s.",
                        topic,
                        READ_TIMEOUT);
                consumer.poll(Duration.ofMillis(100)).forEach(records::add);
            }
            return records;
        }
    }

    /**
     * Waits until no transaction is still committing. A commit returns to its producer before its
     * markers have reached the partitions.
     */
    @Internal
    public void awaitCommits() {
        ListTransactionsOptions committing =
                new ListTransactionsOptions()
                        .filterStates(List.of(TransactionState.PREPARE_COMMIT));
        ThrowingRunnable.unchecked(
                        () ->
                                Await.until(
                                        "the commits are complete",
                                        () ->
                                                admin.listTransactions(committing)
                                                        .all()
                                                        .get()
                                                        .isEmpty()))
                .run();
    }

    private KafkaConsumer<byte[], byte[]> consumer() {
        Map<String, String> settings =
                Map.of("isolation.level", "read_committed", "fetch.max.wait.ms", "20");
        return new KafkaConsumer<>(
                clientSettings(settings), new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    private Map<String, Object> clientSettings(Map<String, ?> settings) {
        Map<String, Object> all = new HashMap<>(settings);
        all.put("bootstrap.servers", broker.address());
        return all;
    }

    @Internal
    public void killAndRestart() throws IOException, InterruptedException {
        broker.killAndRestart();
    }

    @Override
    public void close() {
        admin.close(Duration.ZERO);
        broker.close();
    }
}

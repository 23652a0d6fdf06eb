package io.flinkgpu.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RunningJob;
import io.flinkgpu.testing.process.KafkaCluster;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.concurrent.Future;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.connectors.kafka.table.KafkaConnectorOptions.ValueFieldsStrategy;
import org.apache.flink.types.Row;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;

/** A topic on a cluster, which a job reads and a {@link KafkaConsumer} reads again. */
final class FetchedTopic {
    private static final int BROKERS = 3;
    private static final AtomicInteger TOPICS = new AtomicInteger();

    final String name = "fetched-" + TOPICS.incrementAndGet();

    /** The consumer properties of the job's source. */
    final Map<String, String> properties = new HashMap<>();

    private final KafkaCluster cluster;
    private final Random random = new Random(1);
    private int partitions;
    private Collected collected;

    FetchedTopic(KafkaCluster cluster) {
        this.cluster = cluster;
    }

    /**
     * Creates the topic. Each broker has a replica of every partition, and they lead them in turn.
     */
    void create(int count, Map<String, String> settings) throws Exception {
        Map<Integer, List<Integer>> replicas = new HashMap<>();
        for (int partition = 0; partition < count; partition++) {
            int first = partition;
            replicas.put(
                    partition,
                    IntStream.range(0, BROKERS)
                            .mapToObj(at -> (first + at) % BROKERS + 1)
                            .toList());
        }
        cluster.admin()
                .createTopics(List.of(new NewTopic(name, replicas).configs(settings)))
                .all()
                .get();
        partitions = count;
        properties.putAll(cluster.plain());
        properties.put("fetch.max.wait.ms", "50");
        awaitLeaders();
    }

    void growTo(int count) throws Exception {
        cluster.admin().createPartitions(Map.of(name, NewPartitions.increaseTo(count))).all().get();
        partitions = count;
        awaitLeaders();
    }

    /** How many records the job has given so far. */
    int rowsRead() {
        return collected.rows().size();
    }

    private void awaitLeaders() {
        try (KafkaConsumer<byte[], byte[]> consumer = consumer()) {
            consumer.endOffsets(all());
        }
    }

    List<TopicPartition> all() {
        return IntStream.range(0, partitions)
                .mapToObj(index -> new TopicPartition(name, index))
                .toList();
    }

    KafkaProducer<byte[], byte[]> producer(Map<String, String> settings) {
        Map<String, Object> all = new HashMap<>(cluster.plain());
        all.putAll(settings);
        return new KafkaProducer<>(all, new ByteArraySerializer(), new ByteArraySerializer());
    }

    private KafkaConsumer<byte[], byte[]> consumer() {
        Map<String, Object> all = new HashMap<>(cluster.plain());
        all.put("isolation.level", properties.getOrDefault("isolation.level", "read_uncommitted"));
        all.put("fetch.max.wait.ms", "20");
        return new KafkaConsumer<>(all, new ByteArrayDeserializer(), new ByteArrayDeserializer());
    }

    /** Sends records with repeated keys, a few tombstones, and headers of all kinds. */
    void send(KafkaProducer<byte[], byte[]> producer, int count) throws Exception {
        List<Future<RecordMetadata>> results = new ArrayList<>();
        for (int index = 0; index < count; index++) {
            RecordHeaders headers = new RecordHeaders();
            for (int left = random.nextInt(3); left > 0; left--) {
                headers.add(
                        List.of("a", "b", "é").get(random.nextInt(3)),
                        random.nextInt(5) == 0 ? null : new byte[] {(byte) index});
            }
            String value = random.nextLong() + "v".repeat(random.nextInt(300));
            results.add(
                    producer.send(
                            new ProducerRecord<>(
                                    name,
                                    random.nextInt(partitions),
                                    ("k" + random.nextInt(1000)).getBytes(UTF_8),
                                    random.nextInt(50) == 0 ? null : value.getBytes(UTF_8),
                                    headers)));
        }
        producer.flush();
        for (Future<RecordMetadata> result : results) {
            result.get();
        }
    }

    void send(int count) throws Exception {
        try (KafkaProducer<byte[], byte[]> producer = producer(Map.of())) {
            send(producer, count);
        }
    }

    RunningJob start(UnaryOperator<GpuKafkaSourceBuilder> more) throws Exception {
        GpuKafkaSourceBuilder source =
                GpuKafkaSource.builder()
                        .setTopics(name)
                        .setSchema("k STRING, v STRING")
                        .setKey(KafkaFormat.raw(), ValueFieldsStrategy.EXCEPT_KEY, "k")
                        .setFormat(KafkaFormat.raw());
        List.of(
                        "partition",
                        "offset",
                        "topic",
                        "timestamp",
                        "timestamp-type",
                        "leader-epoch",
                        "headers")
                .forEach(key -> source.addMetadataColumn(key, key));
        properties.forEach(source::setProperty);
        StreamExecutionEnvironment env = LocalFlink.shared().environment(2);
        collected = Collected.from(KafkaJobs.read(env, more.apply(source)).toDataStream());
        return new RunningJob(env);
    }

    RunningJob start() throws Exception {
        return start(UnaryOperator.identity());
    }

    List<ConsumerRecord<byte[], byte[]>> byConsumer() {
        try (KafkaConsumer<byte[], byte[]> consumer = consumer()) {
            consumer.assign(all());
            consumer.seekToBeginning(all());
            Map<TopicPartition, Long> ends = consumer.endOffsets(all());
            List<ConsumerRecord<byte[], byte[]>> records = new ArrayList<>();
            while (all().stream()
                    .anyMatch(partition -> consumer.position(partition) < ends.get(partition))) {
                consumer.poll(Duration.ofMillis(50)).forEach(records::add);
            }
            return records;
        }
    }

    private static String row(ConsumerRecord<byte[], byte[]> record) {
        Map<String, byte[]> headers = new HashMap<>();
        for (Header header : record.headers()) {
            headers.put(header.key(), header.value());
        }
        return Row.of(
                        new String(record.key(), UTF_8),
                        record.value() == null ? null : new String(record.value(), UTF_8),
                        record.partition(),
                        record.offset(),
                        record.topic(),
                        Instant.ofEpochMilli(record.timestamp()),
                        record.timestampType().toString(),
                        record.leaderEpoch().orElse(null),
                        headers)
                .toString();
    }

    private static Map<String, List<String>> byPartition(List<String> rows) {
        return rows.stream().collect(Collectors.groupingBy(row -> row.split(", ", -1)[2]));
    }

    /** Waits until the job has as many records as a consumer gets, and compares them in order. */
    int assertEqualsConsumer(RunningJob job) throws Exception {
        List<String> expected = byConsumer().stream().map(FetchedTopic::row).toList();
        job.await("all records are read", () -> collected.rows().size() >= expected.size());
        Map<String, List<String>> actual = byPartition(collected.rows());
        byPartition(expected)
                .forEach(
                        (partition, rows) -> {
                            for (int index = 0; index < rows.size(); index++) {
                                assertThat(actual.get(partition).get(index))
                                        .isEqualTo(rows.get(index));
                            }
                        });
        assertThat(collected.rows().size()).isPositive().isEqualTo(expected.size());
        return expected.size();
    }

    static long direct(RunningJob job) {
        return job.counter("numBytesFetchedDirectly");
    }

    static void assertAllWentDirect(RunningJob job) throws Exception {
        job.await(
                "all bytes are counted",
                () -> direct(job) > 0 && direct(job) == job.counter("numBytesIn"));
        assertThat(job.counter("numHandoversToConsumer")).isZero();
    }

    /**
     * Sends records until the consumer has returned all partitions to the direct fetch, and then
     * checks that further records are fetched directly.
     */
    void assertDirectFetchResumes(RunningJob job) throws Exception {
        try (KafkaProducer<byte[], byte[]> producer = producer(Map.of())) {
            job.await(
                    "the consumer has had a partition, and has given it back",
                    () -> {
                        send(producer, 20);
                        return job.counter("numHandoversToConsumer") > 0
                                && job.gauges("gpuPartitionsOnConsumer").stream()
                                        .allMatch(Integer.valueOf(0)::equals);
                    });
            long before = direct(job);
            send(producer, 20_000);
            job.await("the new bytes went direct", () -> direct(job) - before > 20_000 * 150);
        }
    }
}

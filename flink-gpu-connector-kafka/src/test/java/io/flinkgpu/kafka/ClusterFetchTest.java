package io.flinkgpu.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.kafka.fetch.Cursor;
import io.flinkgpu.kafka.fetch.DirectFetch;
import io.flinkgpu.kafka.source.KafkaTableSource;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.Await;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.KafkaCluster;
import io.flinkgpu.testing.internal.RunningJob;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Random;
import java.util.concurrent.Future;
import java.util.concurrent.FutureTask;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.concurrent.atomic.LongAdder;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import javax.security.auth.callback.Callback;
import javax.security.auth.callback.NameCallback;
import javax.security.auth.callback.PasswordCallback;
import javax.security.auth.login.AppConfigurationEntry;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.connectors.kafka.table.KafkaConnectorOptions.ValueFieldsStrategy;
import org.apache.flink.types.Row;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.RecordsToDelete;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.clients.producer.RecordMetadata;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.header.Header;
import org.apache.kafka.common.header.internals.RecordHeaders;
import org.apache.kafka.common.quota.ClientQuotaAlteration;
import org.apache.kafka.common.quota.ClientQuotaEntity;
import org.apache.kafka.common.security.auth.AuthenticateCallbackHandler;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteArraySerializer;
import org.junit.jupiter.api.AfterAll;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.api.MethodOrderer;
import org.junit.jupiter.api.Order;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.TestMethodOrder;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** The direct fetch against {@link KafkaConsumer}, on three brokers. */
@TestMethodOrder(MethodOrderer.OrderAnnotation.class)
class ClusterFetchTest {
    private static final int BROKERS = 3;
    private static final AtomicInteger TOPICS = new AtomicInteger();
    private static KafkaCluster cluster;

    private final String topic = "fetched-" + TOPICS.incrementAndGet();
    private final Map<String, String> properties = new HashMap<>();
    private final Random random = new Random(1);
    private int partitions;
    private Collected collected;

    @BeforeAll
    static void startCluster(@TempDir Path folder) throws Exception {
        cluster = new KafkaCluster(folder);
    }

    @AfterAll
    static void stopCluster() {
        cluster.close();
    }

    /** Each broker has every partition, and they lead them in turn. */
    private void createTopic(int count, Map<String, String> settings) throws Exception {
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
                .createTopics(List.of(new NewTopic(topic, replicas).configs(settings)))
                .all()
                .get();
        partitions = count;
        properties.putAll(cluster.plain());
        properties.put("fetch.max.wait.ms", "50");
        awaitLeaders();
    }

    private void awaitLeaders() {
        try (KafkaConsumer<byte[], byte[]> consumer = consumer()) {
            consumer.endOffsets(all());
        }
    }

    private List<TopicPartition> all() {
        return IntStream.range(0, partitions)
                .mapToObj(index -> new TopicPartition(topic, index))
                .toList();
    }

    private KafkaProducer<byte[], byte[]> producer(Map<String, String> settings) {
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

    /** With repeated keys, a few tombstones, and headers of all kinds. */
    private void send(KafkaProducer<byte[], byte[]> producer, int count) throws Exception {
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
                                    topic,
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

    private void send(int count) throws Exception {
        try (KafkaProducer<byte[], byte[]> producer = producer(Map.of())) {
            send(producer, count);
        }
    }

    private RunningJob start(UnaryOperator<GpuKafkaSourceBuilder> more) throws Exception {
        GpuKafkaSourceBuilder source =
                GpuKafkaSource.builder()
                        .setTopics(topic)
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

    private RunningJob start() throws Exception {
        return start(UnaryOperator.identity());
    }

    private List<ConsumerRecord<byte[], byte[]>> byConsumer() {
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
    private int assertEqualsConsumer(RunningJob job) throws Exception {
        List<String> expected = byConsumer().stream().map(ClusterFetchTest::row).toList();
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

    private static long direct(RunningJob job) {
        return job.counter("numBytesFetchedDirectly");
    }

    private static void assertAllWentDirect(RunningJob job) throws Exception {
        job.await(
                "all bytes are counted",
                () -> direct(job) > 0 && direct(job) == job.counter("numBytesIn"));
        assertThat(job.counter("numHandoversToConsumer")).isZero();
    }

    /** Keeps the partitions busy until all are back, and then checks that more goes direct. */
    private void assertDirectFetchResumes(RunningJob job) throws Exception {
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

    @ParameterizedTest
    @ValueSource(strings = {"none", "gzip", "snappy", "lz4", "zstd"})
    void readsEachCodecFromManyPartitionsAndBrokers(String codec) throws Exception {
        createTopic(
                9,
                Map.of(
                        "message.timestamp.type",
                        codec.equals("gzip") ? "LogAppendTime" : "CreateTime"));
        // Small responses end in the middle of a batch, and make the partitions take turns.
        properties.put("max.partition.fetch.bytes", "100000");
        properties.put("fetch.max.bytes", "150000");
        try (KafkaProducer<byte[], byte[]> packing = producer(Map.of("compression.type", codec));
                KafkaProducer<byte[], byte[]> plain = producer(Map.of())) {
            send(packing, 10_000);
            send(plain, 500);
            try (RunningJob job = start()) {
                send(packing, 2000);

                assertThat(assertEqualsConsumer(job)).isEqualTo(12_500);
                assertAllWentDirect(job);
            }
        }
    }

    @ParameterizedTest
    @ValueSource(strings = {"read_committed", "read_uncommitted"})
    void readsAbortedAndOpenTransactionsAsAConsumerDoes(String isolation) throws Exception {
        createTopic(3, Map.of());
        properties.put("isolation.level", isolation);
        properties.put("max.partition.fetch.bytes", "30000");
        try (KafkaProducer<byte[], byte[]> one =
                        producer(Map.of("transactional.id", topic + "-1"));
                KafkaProducer<byte[], byte[]> other =
                        producer(
                                Map.of(
                                        "transactional.id",
                                        topic + "-2",
                                        "compression.type",
                                        "lz4"))) {
            one.initTransactions();
            other.initTransactions();
            for (int round = 0; round < 4; round++) {
                one.beginTransaction();
                other.beginTransaction();
                send(one, 300);
                send(other, 300);
                send(one, 300);
                (round % 2 == 0 ? one : other).abortTransaction();
                (round % 2 == 0 ? other : one).commitTransaction();
            }
            one.beginTransaction();
            send(one, 100);
            send(100);
            boolean committed = isolation.equals("read_committed");
            try (RunningJob job = start()) {
                assertThat(assertEqualsConsumer(job)).isEqualTo(committed ? 1800 : 3800);

                one.commitTransaction();
                job.await(
                        "the open transaction is read",
                        () -> collected.rows().size() >= (committed ? 2000 : 3800));
                assertEqualsConsumer(job);
                assertAllWentDirect(job);
            }
        }
    }

    @Test
    void readsACompactedTopicAcrossItsGaps() throws Exception {
        createTopic(
                1,
                Map.of(
                        "cleanup.policy",
                        "compact",
                        "segment.bytes",
                        "1048576",
                        "min.cleanable.dirty.ratio",
                        "0"));
        send(20_000);
        // After that nothing changes, since the cleaner leaves the active segment alone.
        Await.until("the log is compacted", () -> byConsumer().size() < 7500);
        int[] last = {0};
        Await.until(
                "the cleaner rests",
                () -> {
                    Thread.sleep(1000);
                    int before = last[0];
                    last[0] = byConsumer().size();
                    return before == last[0];
                });

        try (RunningJob job = start()) {
            assertThat(assertEqualsConsumer(job)).isBetween(1000, 7500);
            assertAllWentDirect(job);
        }
    }

    /** Gives the credentials that the properties lack, and counts the direct fetch's logins. */
    public static final class Credentials implements AuthenticateCallbackHandler {
        static final AtomicInteger DIRECT_LOGINS = new AtomicInteger();

        @Override
        public void configure(
                Map<String, ?> configs, String mechanism, List<AppConfigurationEntry> entries) {}

        @Override
        public void handle(Callback[] callbacks) {
            for (Callback callback : callbacks) {
                if (callback instanceof NameCallback name) {
                    name.setName(KafkaCluster.USER);
                } else if (callback instanceof PasswordCallback password) {
                    password.setPassword(KafkaCluster.PASSWORD.toCharArray());
                    if (Arrays.toString(new Throwable().getStackTrace())
                            .contains("fetch.Brokers")) {
                        DIRECT_LOGINS.incrementAndGet();
                    }
                }
            }
        }

        @Override
        public void close() {}
    }

    @Test
    void readsThroughSaslOverTlsWithAUsersHandlerWhileSessionsExpire() throws Exception {
        createTopic(3, Map.of());
        properties.putAll(cluster.secure());
        properties.put("sasl.client.callback.handler.class", Credentials.class.getName());
        send(10_000);

        try (RunningJob job = start();
                KafkaProducer<byte[], byte[]> producer = producer(Map.of())) {
            // Two subtasks have at most four connections each.
            job.await(
                    "each connection has logged in again",
                    () -> {
                        send(producer, 500);
                        Thread.sleep(100);
                        return Credentials.DIRECT_LOGINS.get() > 16;
                    });

            assertEqualsConsumer(job);
            assertAllWentDirect(job);
        }
    }

    @Test
    void readsANewPartition() throws Exception {
        createTopic(1, Map.of());
        properties.put("partition.discovery.interval.ms", "200");
        send(2000);
        try (RunningJob job = start()) {
            assertEqualsConsumer(job);
            cluster.admin()
                    .createPartitions(Map.of(topic, NewPartitions.increaseTo(4)))
                    .all()
                    .get();
            partitions = 4;
            awaitLeaders();
            send(8000);

            assertThat(assertEqualsConsumer(job)).isEqualTo(10_000);
            job.await("the bulk went direct", () -> direct(job) > 0.9 * job.counter("numBytesIn"));
        }
    }

    @Test
    void anOffsetOutOfRangeIsResetByTheConsumer() throws Exception {
        createTopic(1, Map.of());
        send(300);
        TopicPartition partition = all().get(0);
        cluster.admin()
                .deleteRecords(Map.of(partition, RecordsToDelete.beforeOffset(200)))
                .all()
                .get();

        try (RunningJob job =
                start(
                        source ->
                                source.setStartingOffsets(
                                        OffsetsInitializer.offsets(Map.of(partition, 5L))))) {
            assertDirectFetchResumes(job);
            assertEqualsConsumer(job);
            // Long enough for the consumer to drop what it has left of the partition.
            Thread.sleep(1500);
            send(100);
            assertEqualsConsumer(job);
            assertThat(job.counter("numHandoversToConsumer")).isOne();
        }
    }

    @Test
    void waitsAsLongAsAQuotaSays() throws Exception {
        createTopic(1, Map.of());
        send(10_000);
        ClientQuotaEntity client =
                new ClientQuotaEntity(Map.of(ClientQuotaEntity.CLIENT_ID, topic));
        cluster.admin()
                .alterClientQuotas(
                        List.of(
                                new ClientQuotaAlteration(
                                        client,
                                        List.of(
                                                new ClientQuotaAlteration.Op(
                                                        "consumer_byte_rate", 150_000.0)))))
                .all()
                .get();
        Properties settings = new Properties();
        settings.putAll(properties);
        settings.putAll(Map.of("client.id", topic, "max.partition.fetch.bytes", "100000"));
        KafkaTableSource.tune(settings);
        LongAdder throttled = new LongAdder();
        DirectFetch.Listener listener =
                new DirectFetch.Listener() {
                    @Override
                    public void gaveUp(Cursor cursor, String reason) {
                        throw new AssertionError(reason);
                    }

                    @Override
                    public void responded(long latencyMillis, int throttleMillis) {
                        throttled.add(throttleMillis);
                    }
                };
        // The broker hears of the quota a moment after the controller.
        Await.until(
                "a read is throttled",
                () -> {
                    List<Long> offsets = new ArrayList<>();
                    Cursor cursor = new Cursor(all().get(0), 0, 10_000);
                    try (DirectFetch fetch =
                            new DirectFetch(settings, TestEngine.get(), 1 << 20, listener)) {
                        fetch.take(cursor);
                        while (!cursor.isFinished()) {
                            fetch.poll(
                                    Duration.ofMillis(20),
                                    (partition, records) ->
                                            IntStream.range(0, records.count())
                                                    .forEach(
                                                            at -> offsets.add(records.offset(at))));
                        }
                    }
                    assertThat(offsets).isEqualTo(LongStream.range(0, 10_000).boxed().toList());
                    return throttled.sum() > 0;
                });
    }

    /** It is the last, since the broker stays dead. */
    @Test
    @Order(Integer.MAX_VALUE)
    void readsOnWhenALeaderIsKilled() throws Exception {
        createTopic(6, Map.of("min.insync.replicas", "2"));
        send(20_000);
        try (RunningJob job = start()) {
            FutureTask<Void> writing =
                    new FutureTask<>(
                            () -> {
                                send(20_000);
                                return null;
                            });
            new Thread(writing).start();
            job.await("the new records are coming", () -> collected.rows().size() > 21_000);
            cluster.kill(2);
            writing.get();

            assertDirectFetchResumes(job);
            assertEqualsConsumer(job);
            assertThat(direct(job)).isGreaterThan(job.counter("numBytesIn") * 3 / 4);
        }
    }
}

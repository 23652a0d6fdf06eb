package io.flinkgpu.kafka;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.testing.process.Await;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.ListTransactionsOptions;
import org.apache.kafka.clients.admin.NewPartitions;
import org.apache.kafka.clients.admin.NewTopic;
import org.apache.kafka.clients.admin.TransactionListing;
import org.apache.kafka.clients.admin.TransactionState;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;

/** The topics of some sinks under test, and one that the stock sink fills with the same rows. */
final class ProducedTopics {
    private static final AtomicInteger INSTANCES = new AtomicInteger();

    /** What a consumer sees of a record, but for its offset. */
    record Seen(int partition, String key, String value, long timestamp, List<String> headers) {
        static Seen of(ConsumerRecord<byte[], byte[]> record) {
            return new Seen(
                    record.partition(),
                    text(record.key()),
                    text(record.value()),
                    record.timestamp(),
                    Arrays.stream(record.headers().toArray())
                            .map(header -> header.key() + "=" + text(header.value()))
                            .toList());
        }

        private static String text(byte[] bytes) {
            return bytes == null ? null : new String(bytes, ISO_8859_1);
        }
    }

    private final String prefix = "produced-" + INSTANCES.incrementAndGet() + "-";
    private final Admin admin;
    private final String servers;
    private final int brokers;
    private final List<NewTopic> topics = new ArrayList<>();
    private int partitions = 3;

    final String stock;

    ProducedTopics(Admin admin, String servers, int brokers) {
        this.admin = admin;
        this.servers = servers;
        this.brokers = brokers;
        this.stock = add("stock", Map.of());
    }

    String servers() {
        return servers;
    }

    int count() {
        return topics.size();
    }

    /** Returns the name of a further topic. Each broker has every partition, and leads some. */
    String add(String label, Map<String, String> settings) {
        Map<Integer, List<Integer>> replicas = new HashMap<>();
        for (int partition = 0; partition < partitions; partition++) {
            int first = partition;
            replicas.put(
                    partition,
                    IntStream.range(0, brokers)
                            .mapToObj(at -> (first + at) % brokers + 1)
                            .toList());
        }
        topics.add(new NewTopic(prefix + label, replicas).configs(settings));
        return prefix + label;
    }

    /** Creates all topics that have been added. */
    void create() throws Exception {
        admin.createTopics(topics).all().get();
        awaitLeaders();
    }

    void growTo(int count) throws Exception {
        admin.createPartitions(
                        topics.stream()
                                .collect(
                                        Collectors.toMap(
                                                NewTopic::name,
                                                topic -> NewPartitions.increaseTo(count))))
                .all()
                .get();
        partitions = count;
        awaitLeaders();
    }

    private void awaitLeaders() {
        try (KafkaConsumer<byte[], byte[]> consumer = consumer()) {
            consumer.endOffsets(allPartitions());
        }
    }

    private List<TopicPartition> allPartitions() {
        return topics.stream()
                .flatMap(
                        topic ->
                                IntStream.range(0, partitions)
                                        .mapToObj(index -> new TopicPartition(topic.name(), index)))
                .toList();
    }

    private KafkaConsumer<byte[], byte[]> consumer() {
        return new KafkaConsumer<>(
                Map.of(
                        "bootstrap.servers", servers,
                        "isolation.level", "read_committed",
                        "fetch.max.wait.ms", "20",
                        "retry.backoff.ms", "20"),
                new ByteArrayDeserializer(),
                new ByteArrayDeserializer());
    }

    /** The ids of the transactions in a state, among those that begin with a topic's name. */
    List<String> transactions(TransactionState state) throws Exception {
        return admin
                .listTransactions(new ListTransactionsOptions().filterStates(List.of(state)))
                .all()
                .get()
                .stream()
                .map(TransactionListing::transactionalId)
                .filter(id -> id.startsWith(prefix))
                .toList();
    }

    /** What a reader of committed records sees now in each topic. */
    Map<String, List<Seen>> read() {
        Map<String, List<Seen>> seen = new TreeMap<>();
        topics.forEach(topic -> seen.put(topic.name(), new ArrayList<>()));
        List<TopicPartition> all = allPartitions();
        try (KafkaConsumer<byte[], byte[]> consumer = consumer()) {
            consumer.assign(all);
            consumer.seekToBeginning(all);
            Map<TopicPartition, Long> ends = consumer.endOffsets(all);
            while (all.stream().anyMatch(each -> consumer.position(each) < ends.get(each))) {
                consumer.poll(Duration.ofMillis(50))
                        .forEach(record -> seen.get(record.topic()).add(Seen.of(record)));
            }
        }
        return seen;
    }

    /** Waits until each topic has so many records, and compares each partition in order. */
    void assertEqualStock(int count) throws Exception {
        assertEqualStock(count, record -> true, Seen::partition);
    }

    /**
     * Waits for the records, and compares those that pass a filter with the stock sink's.
     *
     * @param compared selects the records to compare
     * @param lane records for which this function is equal must have the same order
     */
    void assertEqualStock(int count, Predicate<Seen> compared, Function<Seen, ?> lane)
            throws Exception {
        Map<String, List<Seen>> seen = new TreeMap<>();
        // A commit returns before the partitions know of it, and acks=0 waits for nothing.
        Await.until(
                "each topic has " + count + " records",
                () -> {
                    read().forEach(
                                    (topic, all) ->
                                            seen.put(
                                                    topic, all.stream().filter(compared).toList()));
                    return seen.values().stream().allMatch(all -> all.size() >= count);
                });
        Map<?, List<Seen>> expected = seen.get(stock).stream().collect(Collectors.groupingBy(lane));
        seen.forEach(
                (topic, all) -> {
                    assertThat(all.size()).as("the size of %s", topic).isEqualTo(count);
                    all.stream()
                            .collect(Collectors.groupingBy(lane))
                            .forEach(
                                    (name, actual) ->
                                            assertSame(topic, actual, expected.get(name)));
                });
    }

    /** Shows only the first difference. */
    private static void assertSame(String topic, List<Seen> actual, List<Seen> expected) {
        for (int index = 0; index < Math.min(actual.size(), expected.size()); index++) {
            if (!actual.get(index).equals(expected.get(index))) {
                assertThat(actual.get(index)).as(topic).isEqualTo(expected.get(index));
            }
        }
        assertThat(actual.size()).as(topic).isEqualTo(expected.size());
    }
}

package io.flinkgpu.kafka;

import static io.flinkgpu.kafka.KafkaJobs.read;
import static io.flinkgpu.kafka.KafkaJobs.source;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.FakeSchemaRegistry;
import io.flinkgpu.testing.internal.RunningJob;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.connectors.kafka.table.KafkaConnectorOptions.ValueFieldsStrategy;
import org.apache.flink.util.OutputTag;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Jobs whose source holds a fetched batch over several calls, with checkpoints in between. */
class BatchPartsTest {
    private static final OutputTag<UndecodableMessage> BAD = new OutputTag<>("bad") {};

    private final EmbeddedKafka kafka = EmbeddedKafka.shared();
    private final LocalFlink flink = LocalFlink.shared();

    private record Outputs(Collected rows, Collected bad) {}

    /** A message takes about 12 bytes, and its row 1,600. So a batch has some 25 parts. */
    private static Outputs readWide(
            StreamExecutionEnvironment env, String topic, long pauseMillis) {
        String schema =
                IntStream.range(0, 100)
                        .mapToObj(column -> "d" + column + " DECIMAL(20, 2)")
                        .collect(Collectors.joining(", ", "k STRING, id INT, ", ""));
        GpuStream stream =
                read(
                        env,
                        source(topic)
                                .setSchema(schema)
                                .setKey(KafkaFormat.raw(), ValueFieldsStrategy.EXCEPT_KEY, "k")
                                .addMetadataColumn("p", "partition")
                                .addMetadataColumn("o", "offset")
                                .setUndecodableOutput(BAD));
        return new Outputs(
                Collected.from(
                        stream.toDataStream()
                                .map(
                                        row -> {
                                            Thread.sleep(pauseMillis);
                                            return List.of(
                                                            row.getField("k"),
                                                            row.getField("id"),
                                                            row.getField("p"),
                                                            row.getField("o"))
                                                    .toString();
                                        })),
                Collected.from(
                        stream.getSideOutput(BAD)
                                .map(bad -> bad.partition() + "@" + bad.offset())));
    }

    @Test
    void aSavepointBetweenPartsHasTheOffsetsOfWhatIsOut(@TempDir Path folder) throws Exception {
        String topic = kafka.newTopic(2);
        List<String> rows = new ArrayList<>();
        List<String> bad = new ArrayList<>();
        try (KafkaProducer<byte[], byte[]> producer =
                kafka.producer(Map.of("compression.type", "gzip"))) {
            for (int id = 0; id < 1000; id++) {
                int copies = id % 100 == 7 ? 0 : id % 500 == 33 ? 100 : 1;
                String object = "{\"id\":" + id + "}";
                String value =
                        copies == 0
                                ? "broken"
                                : copies == 1
                                        ? object
                                        : Collections.nCopies(copies, object).toString();
                var unused =
                        producer.send(
                                new ProducerRecord<>(
                                        topic,
                                        id % 2,
                                        ("k" + id).getBytes(UTF_8),
                                        value.getBytes(UTF_8)));
                rows.addAll(
                        Collections.nCopies(
                                copies, List.of("k" + id, id, id % 2, id / 2).toString()));
                if (copies == 0) {
                    bad.add(id % 2 + "@" + id / 2);
                }
            }
        }
        Configuration config =
                new Configuration()
                        .set(GpuOptions.BATCH_MAX_BYTES, MemorySize.parse("64 kb"))
                        .set(GpuOptions.BATCH_LINGER, Duration.ofMillis(400));

        StreamExecutionEnvironment env = flink.environment(1, config);
        Outputs before = readWide(env, topic, 10);
        try (RunningJob job = new RunningJob(env)) {
            job.await("some parts are out", () -> before.rows().rows().size() > 50);
            config.set(
                    StateRecoveryOptions.SAVEPOINT_PATH,
                    job.stopWithSavepoint(folder, SavepointFormatType.CANONICAL));
        }
        assertThat(before.rows().rows().size()).isLessThan(rows.size());
        env = flink.environment(1, config);
        Outputs after = readWide(env, topic, 0);
        try (RunningJob job = new RunningJob(env)) {
            job.await(
                    "the rest is out",
                    () -> both(before.rows(), after.rows()).size() >= rows.size());
        }

        assertThat(both(before.rows(), after.rows())).isEqualTo(rows.stream().sorted().toList());
        assertThat(both(before.bad(), after.bad())).containsExactlyInAnyOrderElementsOf(bad);
    }

    private static List<String> both(Collected before, Collected after) {
        return Stream.concat(before.rows().stream(), after.rows().stream()).sorted().toList();
    }

    @Test
    void waitsForARegistryThatIsBehindAndSetsAsideOnlyWhatItNeverKnows() throws Exception {
        String topic = kafka.newTopic(1);
        try (FakeSchemaRegistry registry = new FakeSchemaRegistry();
                KafkaProducer<byte[], byte[]> producer = kafka.producer(Map.of())) {
            registry.fallBehind();
            byte id =
                    (byte)
                            registry.register(
                                    "{\"type\":\"record\",\"name\":\"R\",\"fields\":[{\"name\":\"id\",\"type\":\"long\"}]}");
            byte[] good = {0, 0, 0, 0, id, 14};
            byte[] unknown = {0, 0, 0, 0, 77, 14};
            StreamExecutionEnvironment env = flink.environment(1);
            GpuStream stream =
                    read(
                            env,
                            source(topic)
                                    .setFormat(KafkaFormat.avroConfluent(registry.url()))
                                    .setUndecodableOutput(BAD));
            Collected rows = Collected.from(stream.toDataStream());
            Collected bad =
                    Collected.from(stream.getSideOutput(BAD).map(UndecodableMessage::offset));

            try (RunningJob job = new RunningJob(env)) {
                producer.send(new ProducerRecord<>(topic, good)).get();
                job.await("the registry has been asked again", () -> registry.requests() >= 2);
                job.checkpoint();
                registry.catchUp();
                job.await("the message is read", () -> rows.rows().size() == 1);
                assertThat(bad.rows()).isEmpty();

                producer.send(new ProducerRecord<>(topic, unknown)).get();
                job.await("the unknown id is given up", () -> bad.rows().size() == 1);
                int requests = registry.requests();
                producer.send(new ProducerRecord<>(topic, unknown)).get();
                producer.send(new ProducerRecord<>(topic, good)).get();
                job.await("the job goes on", () -> rows.rows().size() == 2);
                assertThat(registry.requests())
                        .as("it does not wait again")
                        .isEqualTo(requests + 1);
            }

            assertThat(rows.rows()).containsExactly("+I[7]", "+I[7]");
            assertThat(bad.rows()).containsExactly("1", "2");
        }
    }
}

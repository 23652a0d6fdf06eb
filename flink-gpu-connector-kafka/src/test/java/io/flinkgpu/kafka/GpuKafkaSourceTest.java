package io.flinkgpu.kafka;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.core.api.Expressions.lit;
import static io.flinkgpu.kafka.KafkaJobs.bounded;
import static io.flinkgpu.kafka.KafkaJobs.message;
import static io.flinkgpu.kafka.KafkaJobs.messages;
import static io.flinkgpu.kafka.KafkaJobs.read;
import static io.flinkgpu.kafka.KafkaJobs.readAll;
import static io.flinkgpu.kafka.KafkaJobs.rows;
import static io.flinkgpu.kafka.KafkaJobs.source;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.GpuTableSerializer;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.GpuWatermarkStrategy;
import io.flinkgpu.operators.plan.SourcePlan;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RunningJob;
import java.time.Duration;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.DataTypes;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.serialization.Deserializer;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.ValueSource;

class GpuKafkaSourceTest {
    private final EmbeddedKafka kafka = EmbeddedKafka.shared();
    private final LocalFlink flink = LocalFlink.shared();

    @ParameterizedTest
    @ValueSource(ints = {1, 2, 5})
    void readsEachMessageOnceAtAnyParallelism(int parallelism) throws Exception {
        String topic = kafka.newTopic(4);
        for (int partition = 0; partition < 3; partition++) {
            kafka.send(topic, partition, messages(partition * 1000L, partition * 1000L + 1000));
        }
        StreamExecutionEnvironment env = flink.environment(parallelism);
        Collected collected = Collected.from(read(env, bounded(topic)).toDataStream());

        JobID job = RunningJob.run(env);

        assertThat(collected.rows().stream().sorted().toList())
                .isEqualTo(rows(0, 3000).stream().sorted().toList());
        assertThat(flink.counter(job, "numMessagesDecodedOnGpu"))
                .isEqualTo(TestEngine.name().equals("cudf") ? 3000 : 0);
    }

    @ParameterizedTest
    @CsvSource({
        "gpu.batch.max-rows, 100, 100",
        "gpu.batch.max-bytes, 1100 b, 100",
        "gpu.batch.max-bytes, 5 b, 1"
    })
    void aBacklogComesInBoundedBatches(String option, String value, int rowsPerBatch)
            throws Exception {
        String topic = kafka.newTopic(1);
        kafka.send(topic, messages(1000, 2000));
        StreamExecutionEnvironment env =
                flink.environment(
                        1, Configuration.fromMap(Map.of(option, value, "gpu.batch.linger", "1 h")));
        SourcePlan plan =
                new SourcePlan(JobOptions.of(env), List.of(), null, null, Duration.ZERO, null);
        Collected sizes =
                Collected.from(
                        env.fromSource(
                                        bounded(topic).build().createSource(plan),
                                        WatermarkStrategy.noWatermarks(),
                                        "source",
                                        GpuTableSerializer.TYPE)
                                .map(GpuTable::rowCount));

        RunningJob.run(env);

        assertThat(sizes.rows())
                .isEqualTo(Collections.nCopies(1000 / rowsPerBatch, String.valueOf(rowsPerBatch)));
    }

    @Test
    void eachRowKeepsItsMessagesTimestamp() throws Exception {
        String topic = kafka.newTopic(1);
        try (KafkaProducer<byte[], byte[]> producer =
                kafka.producer(Map.of("compression.type", "lz4"))) {
            List<String> values =
                    Arrays.asList(
                            null,
                            "{\"id\":1}",
                            "",
                            "[{\"id\":3},{\"id\":33}]",
                            "[]",
                            "{\"id\":5}",
                            null);
            for (int index = 0; index < values.size(); index++) {
                producer.send(message(topic, (long) index, values.get(index))).get();
            }
        }
        StreamExecutionEnvironment env = flink.environment(1);
        Collected collected = Collected.from(read(env, bounded(topic)).toDataStream());

        RunningJob.run(env);

        assertThat(collected.events())
                .containsExactly(
                        "+I[1]@1", "+I[3]@3", "+I[33]@3", "+I[5]@5", "watermark@" + Long.MAX_VALUE);
    }

    @Test
    void aBoundedReadEndsBehindMarkersAndAbortedTransactions() throws Exception {
        String topic = kafka.newTopic(1);
        try (KafkaProducer<byte[], byte[]> producer =
                kafka.producer(Map.of("transactional.id", topic))) {
            producer.initTransactions();
            for (int id = 0; id < 4; id++) {
                producer.beginTransaction();
                producer.send(message(topic, null, "{\"id\":" + id + "}")).get();
                if (id % 2 == 0) {
                    producer.commitTransaction();
                } else {
                    producer.abortTransaction();
                }
            }
        }

        assertThat(readAll(bounded(topic).setProperty("isolation.level", "read_committed")))
                .containsExactly("+I[0]", "+I[2]");
    }

    @Test
    void startsAndStopsAtGivenOffsets() throws Exception {
        String topic = kafka.newTopic(1);
        kafka.send(topic, messages(0, 100));
        TopicPartition partition = new TopicPartition(topic, 0);

        assertThat(
                        readAll(
                                source(topic)
                                        .setStartingOffsets(
                                                OffsetsInitializer.offsets(Map.of(partition, 10L)))
                                        .setBounded(
                                                OffsetsInitializer.offsets(
                                                        Map.of(partition, 20L)))))
                .isEqualTo(rows(10, 20));
    }

    /** A deserializer of bytes, as for encrypted topics. */
    public static final class Reversing implements Deserializer<byte[]> {
        @Override
        public byte[] deserialize(String topic, byte[] data) {
            return new StringBuilder(new String(data, UTF_8)).reverse().toString().getBytes(UTF_8);
        }
    }

    @Test
    void aUsersDeserializerComesFirst() throws Exception {
        String topic = kafka.newTopic(1);
        kafka.send(topic, List.of("}1:\"di\"{"));

        assertThat(
                        readAll(
                                bounded(topic)
                                        .setProperty(
                                                "value.deserializer", Reversing.class.getName())))
                .containsExactly("+I[1]");
    }

    @Test
    void aBadMessageFailsTheJobWithItsPlaceAndCause() {
        String topic = kafka.newTopic(2);
        kafka.send(topic, 0, messages(0, 5));
        kafka.send(
                topic,
                1,
                Arrays.asList("{\"id\":5}", null, "{\"id\":6,\"unused\":\"soon\"}", "{\"id\":7}"));
        StreamExecutionEnvironment env = flink.environment(1);
        Collected.from(
                read(env, bounded(topic).setSchema("id BIGINT, unused DATE"))
                        .select("id")
                        .toDataStream());

        assertThatThrownBy(env::execute)
                .hasStackTraceContaining(
                        "Cannot read the JSON at topic "
                                + topic
                                + ", partition 1, offset 2. Fail to deserialize at field: unused."
                                + " Text 'soon' could not be parsed")
                .hasStackTraceContaining("set json.ignore-parse-errors");
    }

    @Test
    void ignoredErrorsAreCountedAndLoseNoNeighbour() throws Exception {
        String topic = kafka.newTopic(1);
        kafka.send(
                topic,
                List.of(
                        "{\"id\":1}",
                        "{\"id\":",
                        "{\"id\":2}",
                        "not JSON",
                        "{\"id\":\"x\"}",
                        "{\"id\":3}"));
        StreamExecutionEnvironment env = flink.environment(1);
        Collected collected =
                Collected.from(
                        read(
                                        env,
                                        bounded(topic)
                                                .setFormat(
                                                        JsonFormat.defaults().ignoreParseErrors()))
                                .toDataStream());

        JobID job = RunningJob.run(env);

        assertThat(collected.rows()).containsExactly("+I[1]", "+I[2]", "+I[null]", "+I[3]");
        assertThat(flink.counter(job, "numMessagesSkipped")).isEqualTo(2);
        assertThat(flink.counter(job, "numRecordsInErrors")).isEqualTo(3);
    }

    @Test
    void ignoringParseErrorsDoesNotSwallowAFailureDownstream() {
        String topic = kafka.newTopic(1);
        kafka.send(topic, List.of("[{\"id\":0}]"));
        StreamExecutionEnvironment env = flink.environment(1);
        Collected.from(
                read(env, bounded(topic).setFormat(JsonFormat.defaults().ignoreParseErrors()))
                        .select(lit(1).dividedBy(col("id")))
                        .toRowData());

        assertThatThrownBy(env::execute).hasRootCauseInstanceOf(ArithmeticException.class);
    }

    @Test
    void subscribesByPatternOrByPartition() throws Exception {
        String topic = kafka.newTopic(2);
        kafka.send(topic, messages(0, 2));
        Supplier<GpuKafkaSourceBuilder> source =
                () ->
                        GpuKafkaSource.builder()
                                .setBootstrapServers(kafka.bootstrapServers())
                                .setRackIdSupplier(() -> "rack")
                                .setSchema(DataTypes.ROW(DataTypes.FIELD("id", DataTypes.BIGINT())))
                                .setBounded(OffsetsInitializer.latest());

        assertThat(readAll(source.get().setTopicPattern(Pattern.compile(topic))))
                .containsExactlyInAnyOrder("+I[0]", "+I[1]");
        assertThat(readAll(source.get().setPartitions(Set.of(new TopicPartition(topic, 1)))))
                .containsExactly("+I[1]");
    }

    @Test
    void mistakesShowWhileTheJobIsBuilt() {
        assertThatThrownBy(
                        () ->
                                GpuKafkaSource.builder()
                                        .setBootstrapServers("x")
                                        .setTopics("t")
                                        .build())
                .hasMessageContaining("needs a schema");
        assertThatThrownBy(() -> GpuKafkaSource.builder().setTopics("t").setSchema("a INT").build())
                .hasMessageContaining("bootstrap.servers");
        assertThatThrownBy(() -> source("t").setSchema("a ROW<b MULTISET<INT>>"))
                .hasMessageContaining("Column `a.b` has type MULTISET<INT>");
        assertThatThrownBy(() -> source("t").setSchema("m MAP<INT, INT>").build())
                .hasMessageContaining("Column `m`");
        assertThatThrownBy(() -> source("t").setSchema("a INT, b INTEGR"))
                .hasMessageContaining("INTEGR");
        assertThatThrownBy(() -> JsonFormat.of(Map.of("json.ignore-errors", "true")))
                .hasMessageContaining("no option 'json.ignore-errors'");
        assertThatThrownBy(() -> JsonFormat.of(Map.of("ignore-parse-errors", "perhaps")))
                .hasMessageContaining("ignore-parse-errors");
        assertThatThrownBy(() -> JsonFormat.defaults().ignoreParseErrors().failOnMissingField())
                .hasMessageContaining("both be true");
        assertThatThrownBy(
                        () ->
                                GpuStream.fromSource(
                                        flink.environment(1),
                                        source("t").setSchema("`day` STRING").build(),
                                        GpuWatermarkStrategy.noWatermarks()
                                                .withTimestamps(col("day")),
                                        "source"))
                .hasMessageContaining("`day` is STRING");
    }
}

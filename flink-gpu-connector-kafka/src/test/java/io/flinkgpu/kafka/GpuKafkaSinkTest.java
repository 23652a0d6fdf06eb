package io.flinkgpu.kafka;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.kafka.KafkaJobs.bounded;
import static io.flinkgpu.kafka.KafkaJobs.read;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.GpuWatermarkStrategy;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.RunningJob;
import java.time.Duration;
import java.util.List;
import java.util.Map;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.runtime.jobgraph.JobVertex;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.junit.jupiter.api.Test;

class GpuKafkaSinkTest {
    private final EmbeddedKafka kafka = EmbeddedKafka.shared();

    private GpuKafkaSinkBuilder sink(String topic) {
        return GpuKafkaSink.builder().setBootstrapServers(kafka.bootstrapServers()).setTopic(topic);
    }

    @Test
    void writesKeysAndValuesWithTheFormatsOptions() throws Exception {
        String input = kafka.newTopic(1);
        String output = kafka.newTopic(1);
        kafka.send(
                input,
                List.of(
                        "{\"t\":\"1970-01-01 00:00:01\",\"s\":\"\\\"é\\n"
                                + "\",\"r\":{\"a\":[1.50,null]}}"));
        StreamExecutionEnvironment env = LocalFlink.shared().environment(1);
        GpuKafkaSource source =
                bounded(input)
                        .setSchema("t TIMESTAMP(3), s STRING, n INT, r ROW<a ARRAY<DECIMAL(5, 2)>>")
                        .build();
        JsonFormat format =
                JsonFormat.of(Map.of("json.encode.ignore-null-fields", "true")).isoTimestamps();
        GpuStream.fromSource(
                        env,
                        source,
                        GpuWatermarkStrategy.noWatermarks().withTimestamps(col("t")),
                        "source")
                .sinkTo(sink(output).setKeyColumns("s", "t").setFormat(format).build());
        long start = System.currentTimeMillis();

        RunningJob.run(env);

        assertThat(kafka.records(output))
                .singleElement()
                .satisfies(
                        message -> {
                            assertThat(new String(message.key(), UTF_8))
                                    .isEqualTo(
                                            "{\"s\":\"\\\"é\\n\",\"t\":\"1970-01-01T00:00:01\"}");
                            assertThat(new String(message.value(), UTF_8))
                                    .isEqualTo(
                                            "{\"t\":\"1970-01-01T00:00:01\",\"s\":\"\\\"é\\n"
                                                    + "\",\"r\":{\"a\":[1.5,null]}}");
                            assertThat(message.timestamp()).isGreaterThanOrEqualTo(start);
                        });
    }

    @Test
    void everyOperatorHasAUidAndTheParallelismOfItsSourceOrWindow() {
        StreamExecutionEnvironment env =
                LocalFlink.shared()
                        .environment(
                                5,
                                new Configuration().set(PipelineOptions.AUTO_GENERATE_UIDS, false));
        read(env, bounded("t"))
                .setParallelism(2)
                .filter(col("id").isNotNull())
                .keyBy("id")
                .tumble(Duration.ofDays(1))
                .aggregate()
                .setParallelism(3)
                .sinkTo(sink("t").build());

        assertThat(env.getStreamGraph().getJobGraph().getVerticesSortedTopologicallyFromSources())
                .map(JobVertex::getParallelism)
                .containsExactly(2, 3);
    }

    @Test
    void mistakesShowWhileTheJobIsBuilt() {
        GpuStream stream = read(LocalFlink.shared().environment(1), bounded("t"));

        assertThatThrownBy(() -> GpuKafkaSink.builder().setTopic("t").build())
                .hasMessageContaining("setBootstrapServers");
        assertThatThrownBy(
                        () ->
                                sink("t")
                                        .setDeliveryGuarantee(DeliveryGuarantee.EXACTLY_ONCE)
                                        .build())
                .hasMessageContaining("setTransactionalIdPrefix");
        assertThatThrownBy(() -> stream.sinkTo(sink("t").setKeyColumns("key").build()))
                .hasMessageContaining("There is no column `key`");
    }
}

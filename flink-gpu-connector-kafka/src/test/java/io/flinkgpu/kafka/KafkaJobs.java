package io.flinkgpu.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.GpuWatermarkStrategy;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RunningJob;
import java.util.List;
import java.util.stream.LongStream;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.kafka.clients.producer.ProducerRecord;

/** Jobs over topics of messages {@code {"id": N}}, on the shared broker and cluster. */
final class KafkaJobs {
    private KafkaJobs() {}

    static GpuKafkaSourceBuilder source(String topic) {
        return GpuKafkaSource.builder()
                .setBootstrapServers(EmbeddedKafka.shared().bootstrapServers())
                .setTopics(topic)
                .setProperty("fetch.max.wait.ms", "20")
                .setSchema("id BIGINT");
    }

    static GpuKafkaSourceBuilder bounded(String topic) {
        return source(topic).setBounded(OffsetsInitializer.latest());
    }

    static GpuStream read(StreamExecutionEnvironment env, GpuKafkaSourceBuilder source) {
        return GpuStream.fromSource(
                env, source.build(), GpuWatermarkStrategy.noWatermarks(), "source");
    }

    static List<String> readAll(GpuKafkaSourceBuilder source) throws Exception {
        StreamExecutionEnvironment env = LocalFlink.shared().environment(2);
        Collected collected = Collected.from(read(env, source).toDataStream());
        RunningJob.run(env);
        return collected.rows();
    }

    static List<String> messages(long from, long to) {
        return LongStream.range(from, to).mapToObj(id -> "{\"id\":" + id + "}").toList();
    }

    static List<String> rows(long from, long to) {
        return LongStream.range(from, to).mapToObj(id -> "+I[" + id + "]").toList();
    }

    static ProducerRecord<byte[], byte[]> message(String topic, Long timestamp, String value) {
        return new ProducerRecord<>(
                topic, 0, timestamp, null, value == null ? null : value.getBytes(UTF_8));
    }
}

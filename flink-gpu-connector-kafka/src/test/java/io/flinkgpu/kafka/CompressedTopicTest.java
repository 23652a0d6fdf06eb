package io.flinkgpu.kafka;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.HostKernels;
import io.flinkgpu.testing.internal.RunningJob;
import java.time.Instant;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Predicate;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.connectors.kafka.table.KafkaConnectorOptions.ValueFieldsStrategy;
import org.apache.flink.types.Row;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.apache.kafka.common.header.internals.RecordHeader;
import org.junit.jupiter.api.BeforeAll;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.CsvSource;

/** Jobs over topics that ordinary producers have compressed in small batches. */
class CompressedTopicTest {
    private static final List<String> CODECS = List.of("gzip", "snappy", "lz4", "zstd");
    private static final int MESSAGES = 5000;

    private static final EmbeddedKafka KAFKA = EmbeddedKafka.shared();
    private static String topic;

    /**
     * A partition for each codec. Some messages are such that only Flink's deserializer reads them.
     */
    @BeforeAll
    static void writeTopic() {
        topic = KAFKA.newTopic(CODECS.size());
        Random random = new Random(1);
        for (String codec : CODECS) {
            try (KafkaProducer<byte[], byte[]> producer =
                    KAFKA.producer(
                            Map.of(
                                    "compression.type",
                                    codec,
                                    "batch.size",
                                    1024,
                                    "linger.ms",
                                    50))) {
                for (int id = 0; id < MESSAGES; id++) {
                    String number = id % 37 == 0 ? "\" " + id + "\"" : String.valueOf(id);
                    String value =
                            "{\"id\":"
                                    + number
                                    + ",\"note\":\""
                                    + random.nextLong()
                                    + " is a number\"}";
                    var unused =
                            producer.send(
                                    new ProducerRecord<>(
                                            topic,
                                            CODECS.indexOf(codec),
                                            (codec + id).getBytes(UTF_8),
                                            value.getBytes(UTF_8),
                                            List.of(
                                                    new RecordHeader(
                                                            "h", new byte[] {(byte) id}))));
                }
            }
        }
    }

    private static String expected(ConsumerRecord<byte[], byte[]> record, boolean withHeaders) {
        Matcher fields =
                Pattern.compile("(\\d+)\"?,\"note\":\"(.*)\"")
                        .matcher(new String(record.value(), UTF_8));
        assertThat(fields.find()).isTrue();
        Row row =
                Row.of(
                        new String(record.key(), UTF_8),
                        fields.group(1),
                        fields.group(2),
                        record.offset(),
                        Instant.ofEpochMilli(record.timestamp()));
        return (withHeaders
                        ? Row.join(
                                row, Row.of(Map.of("h", record.headers().lastHeader("h").value())))
                        : row)
                .toString();
    }

    @ParameterizedTest
    @CsvSource({"32m, false", "100k, true"})
    void theDeviceDecompressesWhatTheConsumerReads(String batchBytes, boolean withHeaders)
            throws Exception {
        GpuKafkaSourceBuilder source =
                KafkaJobs.bounded(topic)
                        .setSchema("k STRING, id BIGINT, note STRING")
                        .setKey(KafkaFormat.raw(), ValueFieldsStrategy.EXCEPT_KEY, "k")
                        .addMetadataColumn("at", "offset")
                        .addMetadataColumn("written", "timestamp");
        if (withHeaders) {
            source.addMetadataColumn("headers", "headers");
        }
        StreamExecutionEnvironment env =
                LocalFlink.shared()
                        .environment(
                                1,
                                new Configuration()
                                        .set(
                                                GpuOptions.BATCH_MAX_BYTES,
                                                MemorySize.parse(batchBytes)));
        Collected collected = Collected.from(KafkaJobs.read(env, source).toDataStream());

        JobID job;
        try (Resource kernels = HostKernels.inJobs()) {
            job = RunningJob.run(env);
        }

        List<String> expected =
                KAFKA.records(topic).stream().map(record -> expected(record, withHeaders)).toList();
        for (String codec : CODECS) {
            Predicate<String> ofCodec = row -> row.startsWith("+I[" + codec);
            assertThat(collected.rows().stream().filter(ofCodec).toList())
                    .hasSize(MESSAGES)
                    .isEqualTo(expected.stream().filter(ofCodec).toList());
        }
        LocalFlink flink = LocalFlink.shared();
        // The last response may be too small for the device.
        assertThat(flink.counter(job, "numBytesDecompressedOnGpu"))
                .isGreaterThan(flink.counter(job, "numBytesFetchedDirectly") * 3 / 4);
        assertThat(flink.counter(job, "numMessagesDecodedOnCpu")).isBetween(1L, (long) MESSAGES);
    }
}

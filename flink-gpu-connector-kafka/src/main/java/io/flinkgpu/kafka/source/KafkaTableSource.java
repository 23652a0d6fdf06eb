package io.flinkgpu.kafka.source;

import io.flinkgpu.core.TaskRuntime;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.kafka.json.JsonDecoder;
import io.flinkgpu.operators.plan.SourcePlan;
import java.io.IOException;
import java.io.Serializable;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceOptions;
import org.apache.flink.connector.kafka.source.enumerator.KafkaSourceEnumState;
import org.apache.flink.connector.kafka.source.reader.KafkaPartitionSplitReader;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.function.SerializableSupplier;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.serialization.ByteArrayDeserializer;
import org.apache.kafka.common.serialization.ByteBufferDeserializer;

/**
 * The official source with our reader. The enumerator, the splits and their serializers are the
 * official ones, and so is what a checkpoint holds.
 */
@Internal
public final class KafkaTableSource
        implements Source<GpuTable, KafkaPartitionSplit, KafkaSourceEnumState> {
    private static final long serialVersionUID = 1L;

    /**
     * What a user has set.
     *
     * @param properties those of the consumer and of the connector, with no default left open
     * @param metadata what the last columns of the schema hold
     */
    public record Settings(
            KafkaSource<?> official,
            Properties properties,
            SerializableSupplier<String> rackId,
            RowType schema,
            List<Metadata> metadata,
            Configuration format)
            implements Serializable {}

    /** Kafka's own defaults would feed a GPU too slowly. */
    private static final Map<String, String> FETCH_DEFAULTS =
            Map.of(
                    ConsumerConfig.MAX_PARTITION_FETCH_BYTES_CONFIG,
                    String.valueOf(8 << 20),
                    ConsumerConfig.MAX_POLL_RECORDS_CONFIG,
                    "10000",
                    ConsumerConfig.RECEIVE_BUFFER_CONFIG,
                    "-1");

    private final Settings settings;
    private final SourcePlan plan;

    public KafkaTableSource(Settings settings, SourcePlan plan) {
        this.settings = settings;
        this.plan = plan;
    }

    /** Adds the consumer's properties that suit this reader, where they are not set. */
    public static void tune(Properties properties) {
        FETCH_DEFAULTS.forEach(properties::putIfAbsent);
        // A buffer is a view of the fetched bytes. Interceptors were written for arrays.
        Class<?> deserializer =
                properties.containsKey(ConsumerConfig.INTERCEPTOR_CLASSES_CONFIG)
                        ? ByteArrayDeserializer.class
                        : ByteBufferDeserializer.class;
        properties.putIfAbsent(
                ConsumerConfig.KEY_DESERIALIZER_CLASS_CONFIG, deserializer.getName());
        properties.putIfAbsent(
                ConsumerConfig.VALUE_DESERIALIZER_CLASS_CONFIG, deserializer.getName());
    }

    @Override
    public SourceReader<GpuTable, KafkaPartitionSplit> createReader(SourceReaderContext context) {
        TaskRuntime runtime =
                TaskRuntime.open(plan.options(), context.getConfiguration(), context.metricGroup());
        Engine engine = runtime.engine();
        ReadColumns columns = new ReadColumns(settings.schema(), settings.metadata(), plan.paths());
        JsonDecoder json =
                new JsonDecoder(
                        engine,
                        engine.kernels(),
                        columns.payloadSchema(),
                        columns.payloadPaths(),
                        settings.format());
        BatchDecoder decoder = new BatchDecoder(engine, json, plan.time(), context.metricGroup());
        ReaderMetrics metrics = new ReaderMetrics(context.metricGroup());
        boolean commits =
                KafkaSourceOptions.getOption(
                        settings.properties(),
                        KafkaSourceOptions.COMMIT_OFFSETS_ON_CHECKPOINT,
                        Boolean::parseBoolean);
        BatchQueue queue = new BatchQueue(runtime, columns);
        KafkaPartitionSplitReader splitReader =
                new KafkaPartitionSplitReader(
                        settings.properties(), context, metrics, settings.rackId().get());
        ListeningTime listening =
                plan.idleness() == null
                        ? null
                        : new ListeningTime(metrics.consumer(), plan.idleness());
        return new TableReader(
                plan,
                decoder,
                queue,
                new Fetcher(splitReader, queue, listening),
                commits ? new OffsetCommits(metrics) : null);
    }

    @Override
    public Boundedness getBoundedness() {
        return settings.official().getBoundedness();
    }

    @Override
    public SplitEnumerator<KafkaPartitionSplit, KafkaSourceEnumState> createEnumerator(
            SplitEnumeratorContext<KafkaPartitionSplit> context) {
        return settings.official().createEnumerator(context);
    }

    @Override
    public SplitEnumerator<KafkaPartitionSplit, KafkaSourceEnumState> restoreEnumerator(
            SplitEnumeratorContext<KafkaPartitionSplit> context, KafkaSourceEnumState checkpoint)
            throws IOException {
        return settings.official().restoreEnumerator(context, checkpoint);
    }

    @Override
    public SimpleVersionedSerializer<KafkaPartitionSplit> getSplitSerializer() {
        return settings.official().getSplitSerializer();
    }

    @Override
    public SimpleVersionedSerializer<KafkaSourceEnumState> getEnumeratorCheckpointSerializer() {
        return settings.official().getEnumeratorCheckpointSerializer();
    }
}

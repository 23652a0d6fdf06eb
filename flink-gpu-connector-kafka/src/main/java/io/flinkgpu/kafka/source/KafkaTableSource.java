package io.flinkgpu.kafka.source;

import io.flinkgpu.core.TaskRuntime;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.kafka.json.JsonDecoder;
import io.flinkgpu.operators.plan.SourcePlan;
import java.io.IOException;
import java.io.Serializable;
import java.util.List;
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
     */
    public record Settings(
            KafkaSource<?> official,
            Properties properties,
            SerializableSupplier<String> rackId,
            RowType schema,
            Configuration format)
            implements Serializable {}

    private final Settings settings;
    private final SourcePlan plan;

    public KafkaTableSource(Settings settings, SourcePlan plan) {
        this.settings = settings;
        this.plan = plan;
    }

    @Override
    public SourceReader<GpuTable, KafkaPartitionSplit> createReader(SourceReaderContext context) {
        TaskRuntime runtime =
                TaskRuntime.open(plan.options(), context.getConfiguration(), context.metricGroup());
        Engine engine = runtime.engine();
        JsonDecoder json =
                new JsonDecoder(
                        engine,
                        engine.kernels(),
                        settings.schema(),
                        List.copyOf(plan.paths()),
                        settings.format());
        BatchDecoder decoder = new BatchDecoder(engine, json, plan.time(), context.metricGroup());
        ReaderMetrics metrics = new ReaderMetrics(context.metricGroup());
        boolean commits =
                KafkaSourceOptions.getOption(
                        settings.properties(),
                        KafkaSourceOptions.COMMIT_OFFSETS_ON_CHECKPOINT,
                        Boolean::parseBoolean);
        BatchQueue queue = new BatchQueue(runtime);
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

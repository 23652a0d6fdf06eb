package io.flinkgpu.kafka.source;

import io.flinkgpu.core.TaskRuntime;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.kafka.fetch.Partitions;
import io.flinkgpu.operators.plan.SourcePlan;
import java.io.IOException;
import java.io.Serializable;
import java.util.Map;
import java.util.Properties;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.connector.kafka.source.KafkaSource;
import org.apache.flink.connector.kafka.source.KafkaSourceOptions;
import org.apache.flink.connector.kafka.source.enumerator.KafkaSourceEnumState;
import org.apache.flink.connector.kafka.source.reader.KafkaPartitionSplitReader;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.util.IOUtils;
import org.apache.flink.util.StringUtils;
import org.apache.flink.util.UserCodeClassLoader;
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
     * @param setsAside whether undecodable messages are emitted for {@link Undecodables}
     */
    public record Settings(
            KafkaSource<?> official,
            Properties properties,
            SerializableSupplier<String> rackId,
            MessageLayout layout,
            boolean setsAside)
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
                Partitions.hasInterceptors(properties)
                        ? ByteArrayDeserializer.class
                        : ByteBufferDeserializer.class;
        properties.putIfAbsent(
                ConsumerConfig.KEY_DESERIALIZER_CLASS_CONFIG, deserializer.getName());
        properties.putIfAbsent(
                ConsumerConfig.VALUE_DESERIALIZER_CLASS_CONFIG, deserializer.getName());
    }

    @Override
    public SourceReader<GpuTable, KafkaPartitionSplit> createReader(SourceReaderContext context)
            throws Exception {
        TaskRuntime runtime =
                TaskRuntime.open(plan.options(), context.getConfiguration(), context.metricGroup());
        MessageLayout layout = settings.layout();
        open(layout.value(), context);
        if (layout.key() != null) {
            open(layout.key(), context);
        }
        ReadColumns columns = new ReadColumns(layout, plan.paths());
        BatchDecoder decoder =
                new BatchDecoder(
                        runtime.engine(), settings, columns, plan.time(), context.metricGroup());
        ReaderMetrics metrics = new ReaderMetrics(context.metricGroup());
        boolean commits =
                KafkaSourceOptions.getOption(
                        settings.properties(),
                        KafkaSourceOptions.COMMIT_OFFSETS_ON_CHECKPOINT,
                        Boolean::parseBoolean);
        boolean withKeys = layout.key() != null || settings.setsAside();
        BatchQueue queue =
                new BatchQueue(
                        runtime.limits(), count -> new Batch(runtime, columns, withKeys, count));
        return new TableReader(
                plan,
                decoder,
                queue,
                fetcher(context, runtime, metrics, queue),
                commits ? new OffsetCommits(metrics) : null);
    }

    private static void open(MessageLayout.Part part, SourceReaderContext context)
            throws Exception {
        part.format()
                .open(
                        new DeserializationSchema.InitializationContext() {
                            @Override
                            public MetricGroup getMetricGroup() {
                                return context.metricGroup().addGroup("deserializer");
                            }

                            @Override
                            public UserCodeClassLoader getUserCodeClassLoader() {
                                return context.getUserCodeClassLoader();
                            }
                        });
    }

    private Fetcher fetcher(
            SourceReaderContext context,
            TaskRuntime runtime,
            ReaderMetrics metrics,
            BatchQueue queue) {
        String rack = settings.rackId().get();
        KafkaPartitionSplitReader splitReader =
                new KafkaPartitionSplitReader(settings.properties(), context, metrics, rack);
        // What the split reader has given its consumer. A broker applies quotas by the client id.
        Properties properties = new Properties();
        properties.putAll(settings.properties());
        properties.put(
                ConsumerConfig.CLIENT_ID_CONFIG,
                properties.getProperty(KafkaSourceOptions.CLIENT_ID_PREFIX.key())
                        + "-"
                        + context.getIndexOfSubtask());
        if (!StringUtils.isNullOrWhitespaceOnly(rack)) {
            properties.put(ConsumerConfig.CLIENT_RACK_CONFIG, rack);
        }
        try {
            return new Fetcher(
                    splitReader,
                    new Partitions(metrics.consumer(), properties, runtime, context.metricGroup()),
                    metrics,
                    queue,
                    plan.idleness() == null ? null : new ListeningTime(plan.idleness()));
        } catch (RuntimeException e) {
            IOUtils.closeQuietly(splitReader);
            throw e;
        }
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

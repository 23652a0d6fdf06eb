package io.flinkgpu.kafka;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.kafka.source.KafkaTableSource;
import io.flinkgpu.operators.api.GpuSource;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.plan.SourcePlan;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.table.types.logical.RowType;

/**
 * Reads Kafka topics of JSON as batches on the GPU. Give it to {@link GpuStream#fromSource}.
 *
 * <pre>{@code
 * GpuKafkaSource source = GpuKafkaSource.builder()
 *         .setBootstrapServers("broker:9092")
 *         .setTopics("flights")
 *         .setSchema("`date` TIMESTAMP(3), delay INT, origin STRING")
 *         .build();
 * }</pre>
 */
@PublicEvolving
public final class GpuKafkaSource implements GpuSource {
    private final KafkaTableSource.Settings settings;

    GpuKafkaSource(KafkaTableSource.Settings settings) {
        this.settings = settings;
    }

    public static GpuKafkaSourceBuilder builder() {
        return new GpuKafkaSourceBuilder();
    }

    @Override
    public RowType schema() {
        return settings.schema();
    }

    @Internal
    @Override
    public Source<GpuTable, ?, ?> createSource(SourcePlan plan) {
        return new KafkaTableSource(settings, plan);
    }
}

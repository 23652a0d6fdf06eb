package io.flinkgpu.operators.api;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.plan.SourcePlan;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.table.types.logical.RowType;

/**
 * A source of tables, for {@link GpuStream#fromSource}. Only flink-gpu's connectors implement it.
 */
@PublicEvolving
public interface GpuSource {
    /** The declared columns. */
    RowType schema();

    /** The Kafka topics that it reads, if it lists them. They go into default uids. */
    @Internal
    default List<String> topics() {
        return List.of();
    }

    @Internal
    Source<GpuTable, ?, ?> createSource(SourcePlan plan);

    /** The operator that must follow the source, to fill its side output. */
    @Internal
    default Optional<OneInputStreamOperator<GpuTable, GpuTable>> createSplitter() {
        return Optional.empty();
    }
}

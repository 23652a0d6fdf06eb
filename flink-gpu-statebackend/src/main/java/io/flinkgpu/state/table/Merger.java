package io.flinkgpu.state.table;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.table.GpuTable;
import java.util.function.UnaryOperator;
import org.apache.flink.annotation.Internal;

/**
 * How the rows of a {@link MergingState} merge.
 *
 * @param keyColumns rows that agree in so many leading columns are read together
 * @param merge gives rows that mean the same as its input, and may be fewer
 */
@Internal
public record Merger(int keyColumns, UnaryOperator<GpuTable> merge) {
    /** By the reductions of a state. */
    static Merger of(TableStateSpec spec, Engine engine) {
        return new Merger(
                spec.schema().getFieldCount() - spec.reductions().size(),
                rows -> engine.aggregate(rows, spec.reductions()));
    }

    GpuTable apply(GpuTable rows) {
        return rows.rowCount() < 2 ? rows.retain() : merge.apply(rows);
    }
}

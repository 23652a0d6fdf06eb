package io.flinkgpu.state.table;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.table.GpuTable;
import java.util.function.UnaryOperator;
import org.apache.flink.annotation.Internal;

/**
 * How the rows of a {@link MergingState} are merged.
 *
 * @param keyColumns the number of leading columns that form the key. Rows with equal keys are
 *     always read in the same step.
 * @param merge returns rows that are equivalent to its input, and may be fewer
 */
@Internal
public record StateMerger(int keyColumns, UnaryOperator<GpuTable> merge) {
    /** Returns a merger that aggregates rows by the reductions of a state's spec. */
    static StateMerger of(TableStateSpec spec, Engine engine) {
        return new StateMerger(
                spec.schema().getFieldCount() - spec.reductions().size(),
                rows -> engine.aggregate(rows, spec.reductions()));
    }

    GpuTable apply(GpuTable rows) {
        return rows.rowCount() < 2 ? rows.retain() : merge.apply(rows);
    }
}

package io.flinkgpu.operators.api;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.operators.function.FunctionCall;
import org.apache.flink.annotation.PublicEvolving;

/**
 * The rows that a {@link KeyedGpuFunction} keeps for the keys of its current batch. A key may have
 * any number. They are checkpointed and rescale like Flink's keyed state, and may be far larger
 * than the GPU's memory.
 *
 * <p>A batch that is written needs the declared columns, which are taken by name, and may have only
 * keys of the current batch.
 */
@PublicEvolving
public final class TableState {
    private final FunctionCall call;

    TableState(FunctionCall call) {
        this.call = call;
    }

    /** The rows of the current batch's keys, in no particular order. */
    public GpuBatch get() {
        return new GpuBatch(call, call.declared().columns(), call.get());
    }

    /** Adds rows to those that their keys have. */
    public void append(GpuBatch rows) {
        write(rows, false);
    }

    /** Replaces all rows of the current batch's keys, also of those that have none among these. */
    public void update(GpuBatch rows) {
        write(rows, true);
    }

    /** Removes all rows of the current batch's keys. */
    public void clear() {
        call.clear();
    }

    private void write(GpuBatch rows, boolean replace) {
        requireNonNull(rows, "Table state cannot take null. To remove rows, call clear().");
        call.write(
                rows.as(call.declared().columns(), "Table state `" + call.declared().name() + "`"),
                replace);
    }
}

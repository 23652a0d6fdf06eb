package io.flinkgpu.operators.window;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.runtime.GpuOperator;
import io.flinkgpu.operators.runtime.KeyedPiece;
import io.flinkgpu.operators.runtime.Shuffle;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.TableStateSpec;
import java.util.List;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/** Merges the partial results within each batch, and sends them to their keys' subtasks. */
final class LocalWindowOperator extends GpuOperator<GpuTable, KeyedPiece> {
    private static final long serialVersionUID = 1L;

    private final int keyCount;
    private final List<List<Expr>> copies;
    private final List<Reduction> reductions;

    private transient Shuffle shuffle;

    /** If there are {@code copies}, each row first gives way to these projections of it. */
    LocalWindowOperator(
            JobOptions options, int keyCount, List<List<Expr>> copies, List<Reduction> reductions) {
        super(options);
        this.copies = copies;
        this.keyCount = keyCount;
        this.reductions = reductions;
    }

    @Override
    public void open() throws Exception {
        super.open();
        shuffle = Shuffle.of(this);
    }

    @Override
    protected void receive(StreamRecord<GpuTable> element) {
        try (Scope lent = new Scope()) {
            send(element.getValue(), lent);
        }
    }

    private void send(GpuTable batch, Scope lent) {
        Shuffle.Sorted sorted;
        try (Workspace work = workspace()) {
            GpuTable merged = work.aggregate(WindowCalls.copied(work, batch, copies), reductions);
            sorted =
                    shuffle.sort(
                            engine(),
                            merged,
                            Exprs.columns(merged.schema()).subList(1, 1 + keyCount),
                            lent);
        }
        checkArgument(
                sorted.rows().column(TableStateSpec.TIME).nullCount() == 0,
                "A row without an event time came to a window. Filter out the rows whose time is"
                        + " NULL; or, if they come from a DataStream, assign timestamps there.");
        shuffle.send(sorted, output);
    }
}

package io.flinkgpu.operators.function;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.runtime.BatchScope;
import io.flinkgpu.operators.runtime.BufferingOperator;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.tier.StateContext;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * The keyed operator of {@code KeyedGpuStream.process}. It collects the rows that {@link
 * KeyByOperator} sends into batches, and calls the user's function with each, in a {@link
 * FunctionCall}.
 *
 * <p>It owns the function's table state, expires its rows, and closes it with the operator. It runs
 * on the task's thread.
 */
final class FunctionOperator extends BufferingOperator<KeyedPiece> {
    private static final long serialVersionUID = 1L;

    private final RowType inputColumns;
    private final FunctionState declared;
    private final FunctionCall.Body body;

    private transient StateContext context;
    private transient IndexedState state;

    /** The processing time. It never decreases, not even across a restore on another machine. */
    private transient long now;

    FunctionOperator(
            JobOptions options,
            RowType inputColumns,
            FunctionState declared,
            FunctionCall.Body body) {
        super(options);
        this.inputColumns = inputColumns;
        this.declared = declared;
        this.body = body;
    }

    @Override
    public void initializeState(StateInitializationContext initialization) throws Exception {
        super.initializeState(initialization);
        context = stateContext(getMetricGroup());
        state = registerState(declared.open(context));
        for (int group : context.backend().getKeyGroupRange()) {
            now = Math.max(now, state.removedThrough(group) + 1);
        }
    }

    @Override
    protected void receive(StreamRecord<KeyedPiece> element) throws Exception {
        buffer(element.getValue());
    }

    @Override
    protected void processBatch() throws Exception {
        advanceProcessingTime();
        try (GpuTable result = call()) {
            if (result != null) {
                output.collect(new StreamRecord<>(result));
            }
        }
        state.compactIfChanged();
    }

    /**
     * Calls the function with the buffered rows. Returns its result with the event time as the
     * first column, for the caller to close, or null if it has no rows.
     */
    private @Nullable GpuTable call() throws Exception {
        try (BatchScope work = newBatchScope();
                FunctionCall call =
                        new FunctionCall(
                                context,
                                declared,
                                state,
                                now,
                                inputColumns,
                                withoutKeyGroup(work))) {
            GpuTable returned = body.run(call);
            if (returned == null || returned.rowCount() == 0) {
                return null;
            }
            List<Expr> columns = new ArrayList<>(Exprs.columns(returned.schema()));
            columns.add(0, call.notBeforeBatch(columns.remove(columns.size() - 1)));
            return engine().evaluate(returned, columns);
        }
    }

    private GpuTable withoutKeyGroup(BatchScope work) {
        GpuTable rows = requireNonNull(receiver().take(engine(), work::own).get(0));
        return work.columns(rows, 1, rows.schema().getFieldCount());
    }

    private void advanceProcessingTime() {
        now = Math.max(now, getProcessingTimeService().getCurrentProcessingTime());
        if (!declared.byEventTime()) {
            state.expireThrough(declared.expiredAt(now));
        }
    }

    @Override
    protected void advanceTo(long watermark) {
        if (declared.byEventTime()) {
            state.expireThrough(declared.expiredAt(watermark));
            state.compactIfChanged();
        }
    }

    @Override
    protected void beforeSnapshot() {
        advanceProcessingTime();
    }
}

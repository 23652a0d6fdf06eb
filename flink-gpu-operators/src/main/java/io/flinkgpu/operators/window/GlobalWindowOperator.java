package io.flinkgpu.operators.window;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.operators.runtime.GpuOperator;
import io.flinkgpu.operators.runtime.KeyedPiece;
import io.flinkgpu.operators.runtime.PendingRows;
import io.flinkgpu.state.table.MergingState;
import io.flinkgpu.state.table.TableStateSpec;
import io.flinkgpu.state.tier.StateContext;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.metrics.Counter;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.runtime.state.StateSnapshotContext;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.jspecify.annotations.Nullable;

/**
 * Keeps the partial results of open windows in table state, and emits a window's results when the
 * watermark reaches its last millisecond. As in Flink, rows for a closed window are dropped.
 */
final class GlobalWindowOperator extends GpuOperator<KeyedPiece, GpuTable>
        implements BoundedOneInput {
    private static final long serialVersionUID = 1L;

    private final TumblingWindows windows;
    private final TableStateSpec spec;
    private final List<Expr> results;

    private transient @Nullable MergingState state;
    private transient KeyGroupRange keyGroups;
    private transient Counter lateRows;
    private transient long closedThrough;

    private transient PendingRows pending;

    GlobalWindowOperator(
            JobOptions options, TumblingWindows windows, TableStateSpec spec, List<Expr> results) {
        super(options);
        this.windows = windows;
        this.spec = spec;
        this.results = results;
    }

    @Override
    public void initializeState(StateInitializationContext context) throws Exception {
        super.initializeState(context);
        StateContext surroundings = stateContext();
        keyGroups = surroundings.backend().getKeyGroupRange();

        lateRows = getMetricGroup().counter("numLateRecordsDropped");
        closedThrough = Long.MIN_VALUE;
        pending = new PendingRows();
        state = MergingState.open(spec, surroundings);
    }

    private MergingState state() {

        return requireNonNull(state);
    }

    @Override
    public void processElement(StreamRecord<KeyedPiece> element) {
        element.getValue().checkOwnedBy(keyGroups);
        pending.add(withoutLateRows(element.getValue().rows()));
        if (pending.rows() >= limits().maxRows() || pending.bytes() >= limits().maxBytes()) {
            appendPending();
        }
        state().tidy();
    }

    private HostTable withoutLateRows(HostTable rows) {
        HostColumn times = rows.column(TableStateSpec.TIME);
        HostColumn groups = rows.column(TableStateSpec.KEY_GROUP);
        HostColumn counts = rows.column(rows.columns().size() - spec.reductions().size());
        BitSet onTime = new BitSet(rows.rowCount());
        for (int row = 0; row < rows.rowCount(); row++) {
            if (times.getLong(row) > state().removedThrough(groups.getInt(row))) {
                onTime.set(row);
            } else {
                lateRows.inc(counts.getLong(row));
            }
        }
        return rows.only(onTime);
    }

    private void appendPending() {
        if (pending.rows() > 0) {
            state().appendUntidily(pending.take());
        }
    }

    @Override
    public void processWatermark(Watermark watermark) throws Exception {
        closeThrough(windows.closedThrough(watermark.getTimestamp()));
        super.processWatermark(watermark);
    }

    /** Flink withholds the final watermark of an input that is idle when it ends. */
    @Override
    public void endInput() {
        closeThrough(Long.MAX_VALUE);
    }

    private void closeThrough(long time) {
        if (time > closedThrough) {
            closedThrough = time;
            appendPending();
            state().removeThrough(time, this::emit);
        }
    }

    /** Earlier windows go first, and no table has more rows than a batch. */
    private void emit(GpuTable closed) {
        Grouping order = inTimeOrder(engine().download(closed, TableStateSpec.TIME));
        for (int from = 0, to; from < closed.rowCount(); from = to) {
            to = from + Math.min(limits().maxRows(), closed.rowCount() - from);
            try (GpuTable batch = order.gather(engine(), closed, from, to);
                    GpuTable result = engine().evaluate(batch, results)) {
                output.collect(new StreamRecord<>(result));
            }
        }
    }

    private static Grouping inTimeOrder(HostColumn times) {
        long[] distinct =
                IntStream.range(0, times.rows())
                        .mapToLong(times::getLong)
                        .distinct()
                        .sorted()
                        .toArray();
        return Grouping.of(
                times.rows(),
                distinct.length,
                row -> Arrays.binarySearch(distinct, times.getLong(row)));
    }

    @Override
    public void snapshotState(StateSnapshotContext context) throws Exception {
        super.snapshotState(context);
        appendPending();
        state().snapshot();
    }

    @Override
    public void close() throws Exception {
        if (state != null) {
            state.close();
        }
        super.close();
    }
}

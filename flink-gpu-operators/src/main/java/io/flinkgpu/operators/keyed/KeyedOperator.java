package io.flinkgpu.operators.keyed;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.operators.runtime.BufferingOperator;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import io.flinkgpu.state.table.ChunkedState;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.Merger;
import io.flinkgpu.state.table.MergingState;
import io.flinkgpu.state.table.TableStateSpec;
import io.flinkgpu.state.tier.StateContext;
import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.UnaryOperator;
import org.apache.flink.annotation.Internal;
import org.apache.flink.metrics.Counter;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.StateInitializationContext;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;

/**
 * Works on batches of the rows that {@link SendOperator}s send it, over table state. All its inputs
 * come as one stream, whose watermark is the least of theirs. Its results are tables of its columns
 * and, if it may update them, a row kind.
 */
@Internal
public abstract class KeyedOperator extends BufferingOperator<KeyedPiece> {
    private static final long serialVersionUID = 1L;

    /** How often an operator that goes by the clock looks for what is due. */
    private static final long TICK_MILLIS = 100;

    private transient KeyGroupRange keyGroups;
    private transient Sequence sequence;
    private transient Counter lateRows;
    private transient Map<IndexedState, Duration> lifetimes;

    /** The clock, which never runs back, not even across a restore on another machine. */
    private transient long now;

    protected KeyedOperator(JobOptions options) {
        super(options);
    }

    /** Opens the states. */
    protected abstract void start() throws Exception;

    /** Takes the rows of each input that has any, in the order of the inputs. */
    protected abstract void process(Workspace work, Map<Integer, GpuTable> inputs);

    /** Called with each watermark, or with the clock if the operator goes by that. */
    protected void closeThrough(long time) {}

    protected boolean byClock() {
        return false;
    }

    /**
     * Whether the times that the watermark had closed stay closed after a restore. That holds only
     * for the few operators whose stock form checkpoints its watermark.
     */
    protected boolean restoresWatermark() {
        return false;
    }

    @Override
    public final void initializeState(StateInitializationContext initialization) throws Exception {
        super.initializeState(initialization);
        StateContext context = stateContext(getMetricGroup());
        keyGroups = context.backend().getKeyGroupRange();
        sequence = new Sequence(context);
        lateRows = getMetricGroup().counter("numLateRecordsDropped");
        lifetimes = new HashMap<>();
        start();
    }

    @Override
    public void open() throws Exception {
        super.open();
        if (byClock()) {
            var unused =
                    getProcessingTimeService()
                            .scheduleWithFixedDelay(due -> tick(), TICK_MILLIS, TICK_MILLIS);
        }
    }

    /**
     * A state whose rows have the time at which they were written, and live so long: for ever if
     * that is zero.
     */
    protected final IndexedState expiringState(TableStateSpec spec, Duration lifetime)
            throws Exception {
        IndexedState state = keep(IndexedState.open(spec, contextOf(spec)));
        for (int group : keyGroups) {
            now = Math.max(now, state.removedThrough(group) + 1);
        }
        if (!lifetime.isZero()) {
            lifetimes.put(state, lifetime);
        }
        return state;
    }

    /** A state whose rows have the times that {@link #closeThrough} goes by. */
    protected final IndexedState indexedState(TableStateSpec spec) throws Exception {
        return keep(IndexedState.open(timed(spec), contextOf(spec)));
    }

    private TableStateSpec timed(TableStateSpec spec) {
        return byClock() || restoresWatermark() ? spec : spec.forgettingHorizon();
    }

    /**
     * A state that gives its rows back in the order of their times, with those of one time and hash
     * together.
     */
    protected final MergingState queue(TableStateSpec spec, KeyedRows.Thinning thinning)
            throws Exception {
        UnaryOperator<GpuTable> merge =
                rows -> {
                    try (Workspace work = workspace()) {
                        return thinning.apply(work, rows).retain();
                    }
                };
        return keep(
                MergingState.open(
                        timed(spec), new Merger(KeyedRows.HEADER.size(), merge), contextOf(spec)));
    }

    protected final MergingState queue(TableStateSpec spec) throws Exception {
        return queue(spec, (work, rows) -> rows);
    }

    /**
     * A queue that takes late rows, which {@link #enqueue} moves to the next watermark. Event time
     * starts afresh after a restore, so there they go back to their own time.
     *
     * @param ownTime a BIGINT over the queue's rows
     */
    protected final MergingState queueWithLateRows(TableStateSpec spec, Expr ownTime)
            throws Exception {
        MergingState queue = queue(spec);
        List<Expr> columns = new ArrayList<>(Exprs.columns(spec.schema()));
        columns.set(KeyedRows.TIME, ownTime);
        queue.retimeOverdue(
                rows -> {
                    try (Workspace work = workspace()) {
                        return work.evaluate(rows, columns).retain();
                    }
                });
        return queue;
    }

    private StateContext contextOf(TableStateSpec spec) {
        return stateContext(getMetricGroup().addGroup(spec.name()));
    }

    /** The processing time of the current batch. */
    protected final long now() {
        return now;
    }

    /** The rows with that for their time. */
    protected final GpuTable stamped(Workspace work, GpuTable rows) {
        List<Expr> columns = new ArrayList<>(Exprs.columns(rows.schema()));
        columns.set(KeyedRows.TIME, Exprs.literal(now));
        return work.evaluate(rows, columns);
    }

    /** Starts the lives of some keys' rows afresh, if they expire at all. */
    protected final void prolong(IndexedState state, long[] hashes) {
        if (lifetimes.containsKey(state)) {
            state.scan(
                    hashes,
                    found -> {
                        try (Workspace work = workspace()) {
                            found.remove();
                            state.appendUntidily(stamped(work, found.rows()));
                        }
                    });
        }
    }

    /** Called before rows expire by the clock. An operator may {@link #prolong} some here. */
    protected void beforeExpiry() {}

    /** Numbers for so many rows that have just arrived, above those of all before. */
    protected final long[] arrivals(int count) {
        return sequence.next(count);
    }

    /** For each row, the time up to which a state has closed its key group. */
    protected static long[] closedFor(Workspace work, ChunkedState state, GpuTable rows) {
        int[] groups = work.ints(rows, TableStateSpec.KEY_GROUP);
        long[] closed = new long[groups.length];
        for (int row = 0; row < groups.length; row++) {
            closed[row] = state.removedThrough(groups[row]);
        }
        return closed;
    }

    /** The rows whose times a state has not yet closed. The others count as late. */
    protected final GpuTable onTime(Workspace work, ChunkedState state, GpuTable rows) {
        long[] closed = closedFor(work, state, rows);
        long[] times = work.longs(rows, KeyedRows.TIME);
        GpuTable open =
                work.only(rows, Workspace.rows(closed.length, row -> times[row] > closed[row]));
        countLate(rows.rowCount() - open.rowCount());
        return open;
    }

    /**
     * Adds {@link KeyedRows} to a queue, marked by their arrival. One whose time has passed is due
     * at the next watermark.
     */
    protected final void enqueue(Workspace work, MergingState queue, GpuTable rows) {
        if (rows.rowCount() == 0) {
            return;
        }
        long[] times = closedFor(work, queue, rows);
        long[] own = work.longs(rows, KeyedRows.TIME);
        Arrays.setAll(times, row -> Math.max(times[row] + 1, own[row]));
        queue.appendUntidily(
                work.with(
                        work.with(rows, KeyedRows.TIME, times),
                        KeyedRows.MARK,
                        arrivals(times.length)));
    }

    protected final void countLate(long rows) {
        lateRows.inc(rows);
    }

    /** Emits a table of any size, in batches. */
    protected final void emit(Workspace work, GpuTable results) {
        work.inBatches(results, batch -> output.collect(new StreamRecord<>(batch)));
    }

    protected final void emit(Workspace work, GpuTable results, byte[] kinds) {
        if (kinds.length > 0) {
            emit(work, work.append(results, HostColumn.ofBytes(kinds)));
        }
    }

    @Override
    protected final void receive(StreamRecord<KeyedPiece> element) throws Exception {
        buffer(element.getValue());
    }

    @Override
    protected final void processBatch() {
        readClock();
        try (Workspace work = workspace()) {
            process(work, receiver().take(engine(), work::own));
        }
        tidyStates();
    }

    private void readClock() {
        now = Math.max(now, getProcessingTimeService().getCurrentProcessingTime());
        beforeExpiry();
        lifetimes.forEach((state, lifetime) -> state.expireThrough(now - lifetime.toMillis()));
    }

    private void tick() {
        try (Resource stage = working()) {
            readClock();
            // Rows may still come within this millisecond.
            closeThrough(now - 1);
            tidyStates();
        }
    }

    @Override
    protected final void advanceTo(long watermark) {
        if (!byClock()) {
            readClock();
            closeThrough(watermark);
            tidyStates();
        }
    }

    /** Flink withholds the final watermark of an input that is idle when it ends. */
    @Override
    public final void finish() throws Exception {
        try (Resource stage = working()) {
            advanceTo(Long.MAX_VALUE);
        }
        super.finish();
    }

    @Override
    protected final void beforeSnapshot() throws IOException {
        readClock();
        sequence.snapshot();
    }
}

package io.flinkgpu.operators.window;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.operators.keyed.KeyedOperator;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.Match;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.Serializable;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;

/**
 * Keeps the parts of each key's open {@link Sessions}, and emits a session when the watermark, or
 * the clock, reaches its last millisecond.
 */
final class SessionOperator extends KeyedOperator {
    private static final long serialVersionUID = 1L;

    /** Makes the results of all the parts of some sessions. */
    interface Closing extends Serializable {
        GpuTable apply(Workspace work, GpuTable closed);
    }

    private final Sessions sessions;
    private final TableStateSpec spec;
    private final SessionParts parts;
    private final Closing closing;
    private transient IndexedState open;

    /** Parts that do not merge end in a column for the number of their arrival. */
    SessionOperator(
            JobOptions options,
            Sessions sessions,
            TableStateSpec spec,
            SessionParts parts,
            Closing closing) {
        super(options);
        this.sessions = sessions;
        this.spec = spec;
        this.parts = parts;
        this.closing = closing;
    }

    @Override
    protected void start() throws Exception {
        open = indexedState(spec);
    }

    @Override
    protected boolean byClock() {
        return sessions.byClock();
    }

    @Override
    protected void process(Workspace work, Map<Integer, HostTable> inputs) {
        HostTable batch = requireNonNull(inputs.get(0));
        if (byClock()) {
            // The clock may be behind that of the machine that wrote the state.
            long local = sessions.clock().local(now());
            long[] firsts =
                    Arrays.stream(closedFor(open, batch))
                            .map(closed -> Math.max(local, closed + 1))
                            .toArray();
            batch =
                    batch.with(KeyedRows.MARK, firsts)
                            .with(
                                    KeyedRows.TIME,
                                    Arrays.stream(firsts)
                                            .map(first -> first + sessions.gap() - 1)
                                            .toArray());
        }
        GpuTable rows =
                work.load(
                        parts.reductions().isEmpty()
                                ? batch.with(
                                        spec.schema().getFieldCount() - 1,
                                        arrivals(batch.rowCount()))
                                : batch);
        open.findWhole(
                batch.column(KeyedRows.HASH).toLongs(),
                (asked, found) -> {
                    try (Workspace step = work.inner()) {
                        GpuTable merged =
                                parts.merge(
                                        step,
                                        step.concatenate(
                                                List.of(found.rows(), step.only(rows, asked))));
                        found.remove();
                        open.appendUntidily(withoutLate(step, merged));
                    }
                });
    }

    /** As in Flink, a row is late only if the session that it ends up in has closed. */
    private GpuTable withoutLate(Workspace work, GpuTable merged) {
        HostTable header = work.columns(merged, 0, KeyedRows.TIME + 1).toHost();
        long[] closed = closedFor(open, header);
        BitSet late =
                Workspace.rows(
                        closed.length,
                        row -> header.column(KeyedRows.TIME).getLong(row) <= closed[row]);
        if (!late.isEmpty()) {
            Expr count =
                    parts.reductions().isEmpty()
                            ? Exprs.literal(1L)
                            : Exprs.coalesce(
                                    Exprs.column(
                                            spec.schema(),
                                            spec.schema().getFieldCount()
                                                    - parts.reductions().size()),
                                    Exprs.literal(0L));
            countLate(
                    Arrays.stream(work.longs(work.only(merged, late), count)).map(Math::abs).sum());
        }
        late.flip(0, closed.length);
        return work.only(merged, late);
    }

    @Override
    protected void closeThrough(long watermark) {
        long time = sessions.clock().closedThrough(watermark);
        // The parts of one session may lie in several chunks, so they are found again by key.
        open.scanThrough(
                time,
                due -> {
                    try (Workspace work = workspace()) {
                        open.findWhole(
                                work.longs(due.rows(), KeyedRows.HASH),
                                (asked, found) -> close(work, found, time));
                    }
                });
        open.expireThrough(time);
    }

    private void close(Workspace work, Match found, long time) {
        try (Workspace step = work.inner()) {
            long[] lasts = step.longs(found.rows(), KeyedRows.TIME);
            BitSet closed = Workspace.rows(lasts.length, row -> lasts[row] <= time);
            emit(step, closing.apply(step, step.only(found.rows(), closed)));
            found.remove(closed::get);
        }
    }
}

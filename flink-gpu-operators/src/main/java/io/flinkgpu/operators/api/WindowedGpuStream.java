package io.flinkgpu.operators.api;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.TimeExprs;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.aggregate.WindowCall;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.rank.TopN;
import io.flinkgpu.operators.window.FunctionWindows;
import io.flinkgpu.operators.window.Sessions;
import io.flinkgpu.operators.window.WindowAggregation;
import io.flinkgpu.operators.window.Windows;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.RowType;

/** A stream whose rows are grouped by keys and windows. */
@PublicEvolving
public final class WindowedGpuStream {
    static final List<String> BOUNDS = List.of("window_start", "window_end");

    private final KeyedGpuStream keyed;
    private final Windows windows;

    /** If so, the windows' size is the gap. */
    private final boolean sessions;

    WindowedGpuStream(KeyedGpuStream keyed, Windows windows, boolean sessions) {
        this.keyed = keyed;
        this.windows = windows;
        this.sessions = sessions;
    }

    /**
     * The same windows, by the time at which a row reaches them. No row is late. As in Flink, a
     * window that is open when the input ends gives no result.
     */
    public WindowedGpuStream inProcessingTime() {
        return new WindowedGpuStream(
                keyed, windows.by(Windows.Assignment.PROCESSING_TIME), sessions);
    }

    /**
     * The same windows on a zone's clocks, for times that are instants. A day may have 23 hours.
     */
    public WindowedGpuStream inTimeZone(ZoneId zone) {
        return new WindowedGpuStream(keyed, windows.in(requireNonNull(zone)), sessions);
    }

    /**
     * One row for each key and window, once the watermark closes the window. Its columns are the
     * keys, {@code window_start} and {@code window_end} as TIMESTAMP(3), and the aggregates. Its
     * event time is the window's last millisecond.
     *
     * <p>A row counts in those of its windows that are still open. If there are none it is dropped,
     * and counted in {@code numLateRecordsDropped}.
     */
    public GpuStream aggregate(Aggregate... aggregates) {
        Relation input = byClock() ? keyed.input : GpuStream.timed(keyed.input, "A window");
        List<Expr> keys = keyed.keys.expressions();
        List<String> names = new ArrayList<>(keyed.keys.names());
        // The window's start and end come before the aggregates.
        names.addAll(Aggregate.names(names.size() + 2, aggregates));
        List<WindowCall> all =
                Arrays.stream(aggregates)
                        .map(each -> each.resolveInWindow(input.schema()))
                        .toList();
        List<AggregateCall> calls = WindowCall.builtIn(all).orElse(null);
        Sessions bySession = windows.asSessions();
        Relation results;
        if (calls == null) {
            FunctionWindows whole =
                    new FunctionWindows(
                            GpuStream.inserts(input, "A user's aggregate"), null, keys, all, names);
            results = sessions ? whole.aggregate(bySession) : whole.aggregate(windows);
        } else if (sessions) {
            results = bySession.aggregate(input, null, keys, calls, names, input.isUpdating());
        } else {
            return resultOf(
                    WindowAggregation.of(
                            input, windows, null, keys, calls, names, input.isUpdating()),
                    aggregates);
        }
        return resultOf(
                results.timedBy(
                        windows.time(
                                TimeExprs.plus(
                                        Exprs.epochMillis(
                                                Exprs.column(results.schema(), keys.size() + 1)),
                                        -1))),
                aggregates);
    }

    private GpuStream resultOf(Relation results, Aggregate... aggregates) {
        return keyed.resultOf(
                results,
                sessions ? "session" : "window",
                List.of(Descriptions.of(windows), keyed.described.of(aggregates)));
    }

    /**
     * The best so many rows of each key and window, once that closes. They get {@code window_start}
     * and {@code window_end} as further columns, and the window's last millisecond for their event
     * time. Among equals the earlier row wins. The stream has only inserts, and the windows are of
     * event time and no sessions.
     */
    public GpuStream top(int count, Order... order) {
        return rank(count, List.of(), order);
    }

    /** The same with each row's rank, a BIGINT from 1, as the last column. */
    public GpuStream topWithRank(int count, String rank, Order... order) {
        return rank(count, List.of(rank), order);
    }

    private GpuStream rank(int count, List<String> rank, Order... order) {
        checkAligned("top");
        RowType schema = keyed.input.schema();
        Relation rows = assign(windows, GpuStream.inserts(keyed.input, "A window's top"));
        Relation ranked =
                new TopN(
                                keyed.keys.expressions(),
                                Order.resolve(schema, order),
                                false,
                                1,
                                KeyedGpuStream.checkCount(count),
                                KeyedGpuStream.withRank(rows.schema(), rank))
                        .perWindow(rows, rows.lastColumn(), Windows.clock(windows.zone()));
        List<Expr> columns = new ArrayList<>(Exprs.columns(ranked.schema()));
        Expr window = columns.remove(schema.getFieldCount());
        columns.addAll(schema.getFieldCount(), List.of(windows.start(window), windows.end(window)));
        return keyed.resultOf(
                ranked.timedBy(windows.time(window))
                        .select(
                                NamedColumns.after(
                                        schema,
                                        Stream.concat(BOUNDS.stream(), rank.stream()).toList()),
                                columns),
                "window top " + count,
                List.of(
                        Descriptions.of(windows),
                        keyed.described.of(order),
                        keyed.described.allColumns()));
    }

    /**
     * Begins a join within each of these windows, with the conditions of {@link
     * KeyedGpuStream#join} and of {@link #top}, and its further columns.
     */
    public JoinedGpuStreams join(KeyedGpuStream right) {
        checkAligned("join");
        return JoinedGpuStreams.of(keyed, right, windows);
    }

    /** Each row once for each of the windows of its event time, which is one more column. */
    static Relation assign(Windows windows, Relation input) {
        Relation timed = GpuStream.timed(input, "A window").withTimeColumn();
        Relation rows = windows.assign(timed, timed.lastColumn());
        List<Expr> columns = new ArrayList<>(Exprs.columns(rows.schema()));
        columns.remove(input.schema().getFieldCount());
        return rows.select(timed.schema().getFieldNames(), columns);
    }

    @Internal
    public boolean byClock() {
        return windows.byClock();
    }

    private void checkAligned(String step) {
        if (sessions || byClock()) {
            throw new ValidationException(
                    step + " needs tumbling, hopping or cumulating windows of event time.");
        }
    }
}

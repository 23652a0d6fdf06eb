package io.flinkgpu.operators.window;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.aggregate.UserAggregateCall;
import io.flinkgpu.operators.aggregate.WindowAggregateCall;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.BatchScope;
import io.flinkgpu.operators.runtime.SortKey;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * Computes the aggregate calls of windows that keep their rows, because a user-defined aggregate
 * needs all of a group at once. It gets the {@link KeyedRows} of closed windows, whose time is
 * their window's last millisecond, and computes any built-in calls from those too.
 */
final class WholeGroupAggregator implements SessionOperator.SessionResultFunction {
    private static final long serialVersionUID = 1L;
    private static final Expr WINDOW = KeyedRows.bigintColumn(KeyedRows.TIME);

    private final List<Expr> identity;
    private final Expr arrival;
    private final List<Expr> groupColumns;
    private final List<UserAggregateCall> functions = new ArrayList<>();
    private final @Nullable BuiltIns builtIns;

    /**
     * The result's columns, as expressions over the {@link #groupColumns}, the user-defined calls'
     * results and the built-in calls' results.
     */
    private final List<Expr> results;

    /**
     * Plans the calls. All expressions are over the closed rows.
     *
     * @param width the number of columns of the closed rows
     * @param identity the expressions that identify a key
     * @param arrival a BIGINT that orders the rows of a group
     * @param groupColumns the result's leading columns, which are equal within a group
     */
    WholeGroupAggregator(
            int width,
            List<Expr> identity,
            Expr arrival,
            List<Expr> groupColumns,
            List<WindowAggregateCall> calls) {
        this.identity = Stream.concat(identity.stream(), Stream.of(WINDOW)).toList();
        this.arrival = arrival;
        this.groupColumns = groupColumns;
        List<AggregateCall> others = new ArrayList<>();
        for (WindowAggregateCall call : calls) {
            if (call instanceof UserAggregateCall function) {
                functions.add(function);
            } else {
                others.add((AggregateCall) call);
            }
        }
        builtIns =
                others.isEmpty()
                        ? null
                        : BuiltIns.of(
                                new Expr.Column(List.of(width), Exprs.INT, "the group"), others);
        List<LogicalType> types = new ArrayList<>(ExprTrees.types(groupColumns));
        functions.forEach(call -> types.add(call.function().signature().result()));
        types.addAll(builtIns == null ? List.of() : ExprTrees.types(builtIns.results()));
        List<Expr> columns = Exprs.columns(Schemas.of(types));
        results = new ArrayList<>(columns.subList(0, groupColumns.size()));
        int nextFunction = groupColumns.size();
        int nextBuiltIn = nextFunction + functions.size();
        for (WindowAggregateCall call : calls) {
            results.add(
                    columns.get(
                            call instanceof UserAggregateCall ? nextFunction++ : nextBuiltIn++));
        }
    }

    List<LogicalType> resultTypes() {
        return ExprTrees.types(results);
    }

    @Override
    public List<DeclaredFunction> functions() {
        return functions.stream().map(UserAggregateCall::function).toList();
    }

    @Override
    public GpuTable apply(BatchScope work, GpuTable closed) {
        if (closed.rowCount() == 0) {
            return closed;
        }
        Grouping groups =
                work.groupAndSort(
                        closed,
                        identity,
                        List.of(SortKey.ascending(WINDOW), SortKey.ascending(arrival)));
        int[] firstRows = new int[groups.count()];
        int[] numbers = new int[closed.rowCount()];
        for (int group = 0; group < groups.count(); group++) {
            firstRows[group] = groups.order()[groups.starts()[group]];
            Arrays.fill(numbers, groups.starts()[group], groups.starts()[group + 1], group);
        }
        GpuTable rows = work.gather(closed, groups.order());
        List<GpuTable> parts =
                new ArrayList<>(
                        List.of(work.evaluate(work.gather(closed, firstRows), groupColumns)));
        functions.forEach(function -> parts.add(call(work, function, rows, numbers)));
        if (builtIns != null) {
            parts.add(builtIns.compute(work, work.appendColumn(rows, HostColumn.ofInts(numbers))));
        }
        return work.evaluate(work.zip(parts.toArray(GpuTable[]::new)), results);
    }

    /**
     * Calls a user-defined aggregate, and returns a row for each group. The function sees only the
     * groups that have rows for it, numbered consecutively; the other groups get NULL.
     */
    private static GpuTable call(
            BatchScope work, UserAggregateCall call, GpuTable rows, int[] groups) {
        Expr wanted =
                call.function().skipsNulls()
                        ? Exprs.noneIsNull(call.arguments())
                        : Exprs.literal(true);
        BitSet counted =
                work.rowsWhere(
                        rows, call.filter() == null ? wanted : Exprs.onlyIf(call.filter(), wanted));
        int[] places = new int[groups[groups.length - 1] + 1];
        Arrays.fill(places, -1);
        int[] numbers = counted.stream().map(row -> groups[row]).toArray();
        int count = 0;
        for (int row = 0; row < numbers.length; row++) {
            if (places[numbers[row]] < 0) {
                places[numbers[row]] = count++;
            }
            numbers[row] = count - 1;
        }
        GpuTable values =
                count == 0
                        ? HostTable.nulls(RowType.of(call.function().signature().result()))
                        : work.aggregate(
                                call.function(),
                                work.zip(
                                        HostTable.of(HostColumn.ofInts(numbers)),
                                        work.keepRows(
                                                work.evaluate(rows, call.arguments()), counted)),
                                count);
        return work.gather(values, places);
    }

    /**
     * The built-in calls, as {@link PartialResultLayout} whose one leading column is the group's
     * number.
     */
    private record BuiltIns(
            List<Expr> partial,
            List<List<Expr>> copies,
            List<Reduction> reductions,
            List<Expr> totals,
            List<Reduction> totalReductions,
            List<Expr> results)
            implements Serializable {
        private static final Expr GROUP = Exprs.column(RowType.of(Exprs.INT), 0);

        static BuiltIns of(Expr group, List<AggregateCall> wanted) {
            PartialResultLayout calls = new PartialResultLayout(1, wanted, null);
            List<Expr> partial =
                    Stream.of(List.of(group), calls.values(), calls.accumulators().values())
                            .flatMap(List::stream)
                            .toList();
            return new BuiltIns(
                    partial,
                    calls.copies(partial, 1),
                    calls.accumulators().reductions(),
                    calls.values().isEmpty()
                            ? List.of()
                            : Stream.concat(Stream.of(GROUP), calls.totals().values().stream())
                                    .toList(),
                    calls.totals().reductions(),
                    calls.results());
        }

        /** Returns the results, with a row for each group in the order of their numbers. */
        GpuTable compute(BatchScope work, GpuTable rows) {
            GpuTable merged =
                    work.aggregate(
                            PartialResultLayout.copied(work, work.evaluate(rows, partial), copies),
                            reductions);
            if (!totals.isEmpty()) {
                merged = work.aggregate(work.evaluate(merged, totals), totalReductions);
            }
            return work.evaluate(
                    work.gather(merged, work.sortOrder(merged, List.of(SortKey.ascending(GROUP)))),
                    results);
        }
    }
}

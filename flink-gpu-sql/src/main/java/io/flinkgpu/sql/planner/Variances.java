package io.flinkgpu.sql.planner;

import static io.flinkgpu.operators.aggregate.AggregateCall.Kind.AUXILIARY_COUNT;
import static io.flinkgpu.operators.aggregate.AggregateCall.Kind.AUXILIARY_DEVIATIONS;
import static io.flinkgpu.operators.aggregate.AggregateCall.Kind.AUXILIARY_SUM;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Moments;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.sql.SqlTypes;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.IntFunction;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.sql.SqlKind;
import org.apache.flink.table.planner.functions.bridging.BridgingSqlAggFunction;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecCalc;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecGlobalGroupAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecGlobalWindowAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecGroupAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecGroupWindowAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecIncrementalGroupAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecLocalGroupAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecOverAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecWindowAggregate;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * Finds the sums in a node's output from which a later Calc computes variances.
 *
 * <p>Flink's optimizer replaces STDDEV and VAR by an aggregate of {@code SUM(x * x)}, {@code
 * SUM(x)} and a count, and by a {@link VarianceFormula} in the Calc behind it. This class finds
 * such sums in a plan, and says which auxiliary calls make the formula exact. It also follows them
 * through a Calc, and through the second aggregate of a split DISTINCT.
 */
final class Variances {
    /** The sums that were found, in the order of their auxiliary columns. */
    final List<VarianceSums> sums = new ArrayList<>();

    /**
     * The auxiliary calls that an aggregate adds to its own. They refer to its input, widened by
     * the auxiliary columns of {@link #read}.
     */
    final List<AggregateCall> calls = new ArrayList<>();

    /** The auxiliary columns that a Calc appends to its projection, to pass them on. */
    final List<Expr> carried = new ArrayList<>();

    /** The input's sums if the calls need their auxiliary columns, and otherwise empty. */
    List<VarianceSums> read = List.of();

    private int nextColumn;

    private Variances(int width) {
        nextColumn = width;
    }

    static Variances of(ExecNode<?> node) {
        Variances found = new Variances(node.getOutputType().getChildren().size());
        if (node instanceof StreamExecCalc) {
            found.carry(
                    ExecNodes.list(node, PlannerMembers.PROJECTION, RexNode.class),
                    of(ExecNodes.input(node)).sums);
        } else if (node instanceof StreamExecOverAggregate) {
            ExecNode<?> input = ExecNodes.input(node);
            found.find(
                    PlannerMembers.OVER_SPEC.read(node).getGroups().get(0).getAggCalls(),
                    input.getOutputType().getChildren().size(),
                    input.getOutputType(),
                    square -> VarianceFormula.rootsOf(input, square),
                    List.of());
        } else if (node instanceof StreamExecGlobalGroupAggregate
                || node instanceof StreamExecGlobalWindowAggregate) {
            ExecNode<?> phase = ExecNodes.beforeExchange(ExecNodes.input(node));
            if (phase instanceof StreamExecIncrementalGroupAggregate) {
                found.find(
                        callsOf(node),
                        keyCount(node),
                        PlannerMembers.LOCAL_INPUT_TYPE.read(node),
                        square -> Set.of(),
                        ofPartials(node, ExecNodes.beforeExchange(ExecNodes.input(phase))).sums);
            } else {
                found.find(node, ExecNodes.beforeExchange(ExecNodes.input(phase)));
            }
        } else if (node instanceof StreamExecGroupAggregate
                || node instanceof StreamExecWindowAggregate
                || node instanceof StreamExecGroupWindowAggregate) {
            found.find(node, ExecNodes.beforeExchange(ExecNodes.input(node)));
        }
        return found;
    }

    /**
     * Finds the sums of the first GROUP BY of a split DISTINCT, whose output is not that of any
     * node.
     */
    static Variances ofPartials(ExecNode<?> global, ExecNode<?> local) {
        Variances found =
                new Variances(PlannerMembers.LOCAL_INPUT_TYPE.read(global).getChildren().size());
        if (local instanceof StreamExecLocalGroupAggregate) {
            found.find(local, ExecNodes.input(local));
        }
        return found;
    }

    private static List<org.apache.calcite.rel.core.AggregateCall> callsOf(ExecNode<?> node) {
        return List.of(PlannerMembers.AGGREGATE_CALLS.read(node));
    }

    private static int keyCount(ExecNode<?> node) {
        return PlannerMembers.GROUPING.read(node).length;
    }

    private void carry(List<RexNode> projection, List<VarianceSums> given) {
        List<Integer> passed =
                projection.stream()
                        .map(each -> each instanceof RexInputRef column ? column.getIndex() : -1)
                        .toList();
        for (VarianceSums each : given) {
            if (passed.contains(each.squares()) && passed.contains(each.values())) {
                add(each, passed.indexOf(each.squares()), passed.indexOf(each.values()));
                carried.addAll(each.auxiliary());
            }
        }
    }

    private void find(ExecNode<?> aggregate, ExecNode<?> input) {
        find(
                callsOf(aggregate),
                keyCount(aggregate),
                input.getOutputType(),
                square -> VarianceFormula.rootsOf(input, square),
                of(input).sums);
    }

    /**
     * Finds pairs of sums among aggregate calls whose results begin at the column {@code first}.
     */
    private void find(
            List<org.apache.calcite.rel.core.AggregateCall> all,
            int first,
            LogicalType input,
            IntFunction<Set<Integer>> rootsOf,
            List<VarianceSums> given) {
        // With a user's aggregate, a window stores each row's arguments, so each auxiliary call
        // would take a column of its state.
        boolean keepsRows =
                all.stream()
                        .anyMatch(call -> call.getAggregation() instanceof BridgingSqlAggFunction);
        boolean counts =
                all.stream().anyMatch(call -> call.getAggregation().getKind() == SqlKind.COUNT);
        var totals = all.stream().filter(call -> isSumOfColumn(call, input)).toList();
        for (var squares : totals) {
            int square = squares.getArgList().get(0);
            Set<Integer> roots = counts ? rootsOf.apply(square) : Set.of();
            for (var values : totals) {
                if (squares.filterArg != values.filterArg
                        || squares.isDistinct() != values.isDistinct()) {
                    continue;
                }
                int value = values.getArgList().get(0);
                Expr filter = values.filterArg < 0 ? null : column(input, values.filterArg);
                boolean mergeable = !values.isDistinct() && !keepsRows;
                VarianceSums source =
                        given.stream()
                                .filter(
                                        each ->
                                                each.squares() == square
                                                        && each.values() == value
                                                        && each.mergeable())
                                .findFirst()
                                .orElse(null);
                if (source != null && mergeable) {
                    read = given;
                } else if (roots.contains(value)) {
                    source = ofNumber(column(input, value), mergeable);
                } else {
                    continue;
                }
                add(source, first + all.indexOf(squares), first + all.indexOf(values));
                if (mergeable) {
                    source.auxiliary()
                            .forEach(
                                    term ->
                                            calls.add(
                                                    new AggregateCall(
                                                            AUXILIARY_SUM, term, false, filter)));
                } else {
                    for (AggregateCall.Kind kind : List.of(AUXILIARY_COUNT, AUXILIARY_DEVIATIONS)) {
                        calls.add(
                                new AggregateCall(
                                        kind, column(input, value), values.isDistinct(), filter));
                    }
                }
            }
        }
    }

    /** Returns the sums of a number, whose column indexes are not assigned yet. */
    private static VarianceSums ofNumber(Expr number, boolean mergeable) {
        return new VarianceSums(
                -1,
                -1,
                number.type(),
                mergeable,
                mergeable
                        ? Moments.terms(number)
                        : List.of(Exprs.nullOf(Exprs.BIGINT), Exprs.nullOf(Exprs.DOUBLE)));
    }

    private void add(VarianceSums source, int squares, int values) {
        sums.add(source.at(squares, values, nextColumn));
        nextColumn += source.auxiliary().size();
    }

    /**
     * Whether a call is a SUM of an input column. The argument of an OVER aggregate may also be a
     * constant, whose index lies beyond the columns.
     */
    private static boolean isSumOfColumn(
            org.apache.calcite.rel.core.AggregateCall call, LogicalType input) {
        SqlKind kind = call.getAggregation().getKind();
        return (kind == SqlKind.SUM || kind == SqlKind.SUM0)
                && call.getArgList().get(0) < input.getChildren().size();
    }

    /**
     * Returns an input column as an expression equal to the argument of the query's own call, so
     * that state holds its values only once.
     */
    private static Expr column(LogicalType input, int index) {
        return new Expr.Column(
                List.of(index),
                SqlTypes.of(input.getChildren().get(index)),
                "`" + ((RowType) input).getFieldNames().get(index) + "`");
    }
}

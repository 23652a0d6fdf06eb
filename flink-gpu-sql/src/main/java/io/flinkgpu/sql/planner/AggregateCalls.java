package io.flinkgpu.sql.planner;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.aggregate.UserAggregateCall;
import io.flinkgpu.operators.aggregate.WindowAggregateCall;
import io.flinkgpu.operators.api.GpuAggregateFunction;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.calcite.sql.SqlKind;
import org.apache.flink.table.planner.functions.bridging.BridgingSqlAggFunction;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.types.logical.RowType;

/** Translates the aggregate calls of a plan node, both built-in ones and users' functions. */
final class AggregateCalls {
    private final List<WindowAggregateCall> calls = new ArrayList<>();

    AggregateCalls(ExecNode<?> node, RowType input) {
        for (var call : PlannerMembers.AGGREGATE_CALLS.read(node)) {

            calls.add(
                    call.getAggregation() instanceof BridgingSqlAggFunction bridged
                                    && bridged.getDefinition() instanceof GpuAggregateFunction own
                            ? overColumns(call, own.overBatches(), Exprs.columns(input))
                            : translate(call, Exprs.columns(input)));
        }
    }

    private static UserAggregateCall overColumns(
            org.apache.calcite.rel.core.AggregateCall call,
            DeclaredFunction function,
            List<Expr> input) {
        if (call.isDistinct()) {
            throw new UnsupportedOperationException(
                    "the GPU does not support " + function.signature().name() + " with DISTINCT");
        }
        return new UserAggregateCall(
                function,
                function.signature().bind(call.getArgList().stream().map(input::get).toList()),
                call.filterArg < 0 ? null : input.get(call.filterArg));
    }

    static AggregateCall translate(
            org.apache.calcite.rel.core.AggregateCall call, List<Expr> input) {
        SqlKind function =
                call.isApproximate() || call.getArgList().size() > 1
                        ? SqlKind.OTHER
                        : call.getAggregation().getKind();
        AggregateCall.Kind kind =
                switch (function) {
                    case COUNT, SUM, SUM0, AVG, MIN, MAX, FIRST_VALUE, LAST_VALUE ->
                            AggregateCall.Kind.valueOf(function.name());

                    default ->
                            throw new UnsupportedOperationException(
                                    "the GPU does not support the aggregate "
                                            + call.getAggregation().getName());
                };
        if (kind.isOrdered() && call.isDistinct()) {
            throw new UnsupportedOperationException(
                    "the GPU does not support " + kind + " with DISTINCT");
        }
        Expr argument =
                call.getArgList().isEmpty()
                        ? AggregateCall.countRows().argument()
                        : input.get(call.getArgList().get(0));
        return new AggregateCall(
                kind,
                kind.selectsOneValue() || call.isDistinct() ? requireNotNested(argument) : argument,
                call.isDistinct() && !kind.selectsOneValue(),
                call.filterArg < 0 ? null : input.get(call.filterArg));
    }

    /** Returns a grouping or ordering key unchanged, and refuses a nested one. */
    static Expr requireNotNested(Expr value) {
        if (Layout.of(value.type()).isNested()) {
            throw new UnsupportedOperationException(
                    "the GPU cannot group or order by " + value + ", which is nested");
        }
        return value;
    }

    /**
     * Returns the calls for an operator that cannot run a user's aggregate, and refuses the node if
     * it has one.
     */
    List<AggregateCall> builtInCalls() {
        return WindowAggregateCall.builtIn(calls)
                .orElseThrow(
                        () ->
                                new UnsupportedOperationException(
                                        "the GPU runs a user-defined aggregate only in a window"
                                                + " over an insert-only input"));
    }

    List<WindowAggregateCall> withFunctions() {
        return calls;
    }

    /** Returns a note for EXPLAIN for each call of a user's aggregate. */
    List<PlanReport.Note> notes() {
        return calls.stream()
                .flatMap(
                        call ->
                                call instanceof UserAggregateCall own
                                        ? Stream.of(own.function())
                                        : Stream.empty())
                .map(function -> PlanReport.Note.of(function.signature().name(), function))
                .toList();
    }
}

package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.api.Expressions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.operators.api.Aggregate;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.KeyedGpuStream;
import io.flinkgpu.operators.api.WindowedGpuStream;
import io.flinkgpu.udf.python.PythonFunction;
import io.flinkgpu.udf.substrait.document.Declarations;
import io.flinkgpu.udf.substrait.document.Refusal;
import io.flinkgpu.udf.substrait.function.Call;
import io.flinkgpu.udf.substrait.function.Measure;
import io.flinkgpu.udf.substrait.function.StandardFunction;
import io.substrait.proto.AggregateFunction;
import io.substrait.proto.AggregateRel;
import io.substrait.proto.AggregationPhase;
import java.time.Duration;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.Iterator;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Adds the steps of one plan's aggregate relations, so that the plan sees each window as a table.
 */
final class Aggregations {
    private static final Set<AggregationPhase> WHOLE =
            EnumSet.of(
                    AggregationPhase.AGGREGATION_PHASE_INITIAL_TO_RESULT,
                    AggregationPhase.AGGREGATION_PHASE_UNSPECIFIED);

    private final Choices choices;
    private int count;
    private boolean byClock;

    Aggregations(Choices choices) {
        this.choices = choices;
    }

    private record Planned(Call call, Measure measure, boolean distinct, @Nullable Expr filter) {}

    Rows apply(AggregateRel relation, Rows input, Scalars scalars) {
        List<Expr> keys = keys(relation, scalars);
        List<Planned> planned =
                Refusal.each(
                        "measures", relation.getMeasuresList(), measure -> plan(measure, scalars));

        // A window cannot call a function, so the step before computes all that it reads.
        List<Expr> needed = new ArrayList<>(keys);
        for (Planned each : planned) {
            Stream.concat(each.measure().arguments().stream(), Stream.ofNullable(each.filter()))
                    .forEach(value -> ExprTrees.columnFor(value, needed));
        }
        Rows rows = input.select(needed);
        Function<Expr, Expression> computed =
                value -> Expressions.resolved(rows.columns().get(needed.indexOf(value)));

        List<Expr> allKeys =
                Stream.concat(rows.columns().stream().limit(keys.size()), rows.bounds().stream())
                        .toList();
        List<Aggregate> aggregates = new ArrayList<>();
        for (Planned each : planned) {
            Aggregate aggregate =
                    each.measure()
                            .over()
                            .apply(
                                    each.measure().arguments().stream()
                                            .map(computed)
                                            .toArray(Expression[]::new));
            aggregate = each.distinct() ? aggregate.distinct() : aggregate;
            aggregate =
                    each.filter() == null
                            ? aggregate
                            : aggregate.filter(computed.apply(each.filter()));
            aggregates.add(aggregate.as(each.call().name() + "$" + aggregates.size()));
        }
        GpuStream groups = windows(rows, allKeys).aggregate(aggregates.toArray(Aggregate[]::new));
        count++;
        if (choices.uid() != null) {
            groups.uid(choices.uid() + (count == 1 ? "" : "-" + count));
        }

        // The keys are followed by the bounds: those that were keys, if any, and then the windows'
        // own.
        List<Expr> columns = Exprs.columns(groups.schema());
        List<Expr> results = new ArrayList<>(columns.subList(0, keys.size()));
        Iterator<Expr> values = columns.listIterator(allKeys.size() + Rows.BOUNDS.size());
        results.addAll(
                Refusal.each(
                        "measures",
                        planned,
                        each ->
                                each.call()
                                        .declared(each.measure().finish().apply(values.next()))));
        return new Rows(
                groups, results, columns.subList(keys.size(), keys.size() + Rows.BOUNDS.size()));
    }

    /**
     * The results of one window have its last millisecond for their time, so a later aggregate
     * finds them there.
     */
    private WindowedGpuStream windows(Rows rows, List<Expr> keys) {
        KeyedGpuStream keyed =
                rows.stream()
                        .keyBy(
                                IntStream.range(0, keys.size())
                                        .mapToObj(
                                                index ->
                                                        Expressions.resolved(keys.get(index))
                                                                .as("$" + index))
                                        .toArray(Expression[]::new));
        if (choices.window() == null) {
            throw Refusal.of(
                    "An aggregate over a stream needs a window. Give the plan one, as in"
                            + " withWindow(keyed -> keyed.tumble(Duration.ofHours(1))).");
        } else if (count > 0 && byClock) {
            throw Refusal.of("An aggregate of an aggregate needs windows of event time.");
        }
        WindowedGpuStream windows =
                count > 0 ? keyed.tumble(Duration.ofMillis(1)) : choices.window().apply(keyed);
        byClock = windows.byClock();
        return windows;
    }

    @SuppressWarnings("deprecation") // Producers still write a grouping's own expressions.
    private static List<Expr> keys(AggregateRel relation, Scalars scalars) {
        if (relation.getGroupingsCount() > 1) {
            throw Refusal.of(
                    "flink-gpu has no grouping sets in a plan, and this aggregate has %d.",
                    relation.getGroupingsCount());
        }
        AggregateRel.Grouping grouping =
                relation.getGroupingsCount() == 0
                        ? AggregateRel.Grouping.getDefaultInstance()
                        : relation.getGroupings(0);
        if (grouping.getExpressionReferencesCount() == 0
                && (grouping.getGroupingExpressionsCount() > 0
                        || relation.getGroupingExpressionsCount() == 0)) {
            return Refusal.each(
                    "groupings[0].grouping_expressions",
                    grouping.getGroupingExpressionsList(),
                    scalars::of);
        }
        List<Expr> keys =
                Refusal.each(
                        "grouping_expressions", relation.getGroupingExpressionsList(), scalars::of);
        if (!Set.copyOf(grouping.getExpressionReferencesList())
                .equals(IntStream.range(0, keys.size()).boxed().collect(Collectors.toSet()))) {
            throw Refusal.of(
                    "The grouping must refer to each of the %d grouping expressions, but has %s.",
                    keys.size(), grouping.getExpressionReferencesList());
        }
        return keys;
    }

    private static Planned plan(AggregateRel.Measure measure, Scalars scalars) {
        Expr filter = measure.hasFilter() ? scalars.condition("filter", measure.getFilter()) : null;
        return Refusal.at("measure", () -> plan(measure.getMeasure(), filter, scalars));
    }

    @SuppressWarnings("deprecation") // Producers still write args.
    private static Planned plan(
            AggregateFunction function, @Nullable Expr filter, Scalars scalars) {
        Functions functions = scalars.functions();
        Declarations.Name name = functions.nameOf(function.getFunctionReference());
        if (function.getSortsCount() > 0 || !WHOLE.contains(function.getPhase())) {
            throw Refusal.of(
                    "flink-gpu cannot compute %s %s.",
                    name,
                    function.getSortsCount() > 0
                            ? "over sorted rows"
                            : "in the phase " + function.getPhase());
        }
        StandardFunction<Measure> target =
                functions
                        .embedded(name, PythonFunction.Kind.AGGREGATE)
                        .map(StandardFunction::ofAggregate)
                        .orElseGet(() -> functions.aggregate(name));
        Call call =
                scalars.call(
                        name,
                        function.getArgumentsList(),
                        function.getArgsList(),
                        function.getOptionsList(),
                        function.getOutputType());
        return new Planned(
                call,
                target.apply(call),
                function.getInvocation()
                        == AggregateFunction.AggregationInvocation.AGGREGATION_INVOCATION_DISTINCT,
                filter);
    }
}

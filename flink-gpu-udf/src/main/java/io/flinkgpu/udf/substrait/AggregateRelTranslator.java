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
import io.flinkgpu.udf.substrait.document.ExtensionDeclarations;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import io.flinkgpu.udf.substrait.function.Measure;
import io.flinkgpu.udf.substrait.function.StandardFunction;
import io.flinkgpu.udf.substrait.function.SubstraitCall;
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
 * Translates the aggregate relations of one plan into window aggregates of a {@link GpuStream}.
 * Each window acts as the table that the plan aggregates. An instance counts the aggregates that it
 * has added, so it serves one application of one plan.
 */
final class AggregateRelTranslator {
    private static final Set<AggregationPhase> SINGLE_PHASES =
            EnumSet.of(
                    AggregationPhase.AGGREGATION_PHASE_INITIAL_TO_RESULT,
                    AggregationPhase.AGGREGATION_PHASE_UNSPECIFIED);

    private final PlanSettings settings;
    private int aggregatesAdded;
    private boolean inProcessingTime;

    AggregateRelTranslator(PlanSettings settings) {
        this.settings = settings;
    }

    private record PlannedMeasure(
            SubstraitCall call, Measure measure, boolean distinct, @Nullable Expr filter) {}

    RelationOutput apply(
            AggregateRel relation,
            RelationOutput input,
            SubstraitExpressionTranslator expressions) {
        List<Expr> keys = keys(relation, expressions);
        List<PlannedMeasure> planned =
                InvalidPlanException.each(
                        "measures",
                        relation.getMeasuresList(),
                        measure -> plan(measure, expressions));

        // A window aggregate cannot call a function, so a preceding select computes its keys,
        // arguments and filters.
        List<Expr> needed = new ArrayList<>(keys);
        for (PlannedMeasure each : planned) {
            Stream.concat(each.measure().arguments().stream(), Stream.ofNullable(each.filter()))
                    .forEach(value -> ExprTrees.columnFor(value, needed));
        }
        RelationOutput rows = input.select(needed);
        Function<Expr, Expression> computed =
                value -> Expressions.resolved(rows.columns().get(needed.indexOf(value)));

        List<Expr> allKeys =
                Stream.concat(rows.columns().stream().limit(keys.size()), rows.bounds().stream())
                        .toList();
        List<Aggregate> aggregates = new ArrayList<>();
        for (PlannedMeasure each : planned) {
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
        aggregatesAdded++;
        if (settings.uid() != null) {
            groups.uid(settings.uid() + (aggregatesAdded == 1 ? "" : "-" + aggregatesAdded));
        }

        // The result has the plan's keys, then the bounds of an earlier aggregate's windows if
        // there was one, then the bounds of these windows, and then the aggregates' values.
        List<Expr> columns = Exprs.columns(groups.schema());
        List<Expr> results = new ArrayList<>(columns.subList(0, keys.size()));
        Iterator<Expr> values = columns.listIterator(allKeys.size() + RelationOutput.BOUNDS.size());
        results.addAll(
                InvalidPlanException.each(
                        "measures",
                        planned,
                        each ->
                                each.call()
                                        .toDeclaredType(
                                                each.measure().finish().apply(values.next()))));
        return new RelationOutput(
                groups,
                results,
                columns.subList(keys.size(), keys.size() + RelationOutput.BOUNDS.size()));
    }

    /**
     * Keys the rows and assigns their windows. The first aggregate uses the caller's windows. The
     * event time of its results is their window's last millisecond, so a later aggregate groups
     * them again with tumbling windows of one millisecond.
     */
    private WindowedGpuStream windows(RelationOutput rows, List<Expr> keys) {
        KeyedGpuStream keyed =
                rows.stream()
                        .keyBy(
                                IntStream.range(0, keys.size())
                                        .mapToObj(
                                                index ->
                                                        Expressions.resolved(keys.get(index))
                                                                .as("$" + index))
                                        .toArray(Expression[]::new));
        if (settings.window() == null) {
            throw InvalidPlanException.of(
                    "An aggregate over a stream needs a window. Give the plan one, as in"
                            + " withWindow(keyed -> keyed.tumble(Duration.ofHours(1))).");
        } else if (aggregatesAdded > 0 && inProcessingTime) {
            throw InvalidPlanException.of(
                    "An aggregate of an aggregate needs windows of event time.");
        }
        WindowedGpuStream windows =
                aggregatesAdded > 0
                        ? keyed.tumble(Duration.ofMillis(1))
                        : settings.window().apply(keyed);
        inProcessingTime = windows.byClock();
        return windows;
    }

    @SuppressWarnings("deprecation") // Producers still write a grouping's own expressions.
    private static List<Expr> keys(
            AggregateRel relation, SubstraitExpressionTranslator expressions) {
        if (relation.getGroupingsCount() > 1) {
            throw InvalidPlanException.of(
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
            return InvalidPlanException.each(
                    "groupings[0].grouping_expressions",
                    grouping.getGroupingExpressionsList(),
                    expressions::of);
        }
        List<Expr> keys =
                InvalidPlanException.each(
                        "grouping_expressions",
                        relation.getGroupingExpressionsList(),
                        expressions::of);
        if (!Set.copyOf(grouping.getExpressionReferencesList())
                .equals(IntStream.range(0, keys.size()).boxed().collect(Collectors.toSet()))) {
            throw InvalidPlanException.of(
                    "The grouping must refer to each of the %d grouping expressions, but has %s.",
                    keys.size(), grouping.getExpressionReferencesList());
        }
        return keys;
    }

    private static PlannedMeasure plan(
            AggregateRel.Measure measure, SubstraitExpressionTranslator expressions) {
        Expr filter =
                measure.hasFilter() ? expressions.condition("filter", measure.getFilter()) : null;
        return InvalidPlanException.at(
                "measure", () -> plan(measure.getMeasure(), filter, expressions));
    }

    @SuppressWarnings("deprecation") // Producers still write args.
    private static PlannedMeasure plan(
            AggregateFunction function,
            @Nullable Expr filter,
            SubstraitExpressionTranslator expressions) {
        PlanFunctionResolver functions = expressions.functions();
        ExtensionDeclarations.ExtensionFunctionName name =
                functions.nameOf(function.getFunctionReference());
        if (function.getSortsCount() > 0 || !SINGLE_PHASES.contains(function.getPhase())) {
            throw InvalidPlanException.of(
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
        SubstraitCall call =
                expressions.call(
                        name,
                        function.getArgumentsList(),
                        function.getArgsList(),
                        function.getOptionsList(),
                        function.getOutputType());
        return new PlannedMeasure(
                call,
                target.apply(call),
                function.getInvocation()
                        == AggregateFunction.AggregationInvocation.AGGREGATION_INVOCATION_DISTINCT,
                filter);
    }
}

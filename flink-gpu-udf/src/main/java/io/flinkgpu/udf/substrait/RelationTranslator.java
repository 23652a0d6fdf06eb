package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import io.substrait.proto.Expression;
import io.substrait.proto.FilterRel;
import io.substrait.proto.ProjectRel;
import io.substrait.proto.ReadRel;
import io.substrait.proto.Rel;
import io.substrait.proto.RelCommon;
import java.util.List;
import java.util.stream.Stream;

/**
 * Translates the relations of one plan into calls on a {@link GpuStream}, from the read to the
 * root.
 */
final class RelationTranslator {
    private final SubstraitTypes types;
    private final PlanFunctionResolver functions;
    private final AggregateRelTranslator aggregations;

    RelationTranslator(
            SubstraitTypes types, PlanFunctionResolver functions, PlanSettings settings) {
        this.types = types;
        this.functions = functions;
        this.aggregations = new AggregateRelTranslator(settings);
    }

    GpuStream apply(RelationChain chain, RelationOutput table) {
        RelationOutput rows = table;
        for (RelationChain.Link link : chain.links()) {
            RelationOutput input = rows;
            rows = InvalidPlanException.at(link.path(), () -> apply(link.relation(), input));
        }
        RelationOutput result = rows;
        List<String> names = chain.names();
        if (result.columns().isEmpty()) {
            throw InvalidPlanException.of("Its result has no columns.");
        }
        return names == null
                ? result.named(result.columns(), result.namesOf(result.columns()))
                : InvalidPlanException.at(chain.rootPath() + ".names", () -> result.named(names));
    }

    private RelationOutput apply(Rel relation, RelationOutput input) {
        SubstraitExpressionTranslator expressions =
                new SubstraitExpressionTranslator(types, functions, input.columns());
        return switch (relation.getRelTypeCase()) {
            case READ -> read(relation.getRead(), input, expressions);
            case FILTER -> {
                FilterRel filter = relation.getFilter();
                yield emit(
                        filter.getCommon(),
                        input.filter(expressions.condition("condition", filter.getCondition())),
                        input.columns());
            }
            case PROJECT -> {
                ProjectRel project = relation.getProject();
                yield emit(
                        project.getCommon(),
                        input,
                        Stream.concat(
                                        input.columns().stream(),
                                        InvalidPlanException.each(
                                                "expressions",
                                                project.getExpressionsList(),
                                                expressions::of)
                                                .stream())
                                .toList());
            }
            default -> {
                RelationOutput groups =
                        aggregations.apply(relation.getAggregate(), input, expressions);
                yield emit(relation.getAggregate().getCommon(), groups, groups.columns());
            }
        };
    }

    /**
     * Applies a read's filter and projection. Its {@code best_effort_filter} is ignored, as
     * Substrait allows.
     */
    private static RelationOutput read(
            ReadRel read, RelationOutput table, SubstraitExpressionTranslator expressions) {
        RelationOutput kept =
                read.hasFilter()
                        ? table.filter(expressions.condition("filter", read.getFilter()))
                        : table;
        return emit(
                read.getCommon(),
                kept,
                !read.hasProjection()
                        ? table.columns()
                        : InvalidPlanException.each(
                                "projection.select.struct_items",
                                read.getProjection().getSelect().getStructItemsList(),
                                item -> column(item, table)));
    }

    private static Expr column(Expression.MaskExpression.StructItem item, RelationOutput table) {
        if (item.hasChild()) {
            throw InvalidPlanException.of("A read's projection can take only whole columns.");
        }
        return InvalidPlanException.pick(table.columns(), item.getField(), "column");
    }

    /** Selects the columns that a relation's {@code emit} lists, or all if it has none. */
    private static RelationOutput emit(RelCommon common, RelationOutput rows, List<Expr> columns) {
        return rows.select(
                !common.hasEmit()
                        ? columns
                        : InvalidPlanException.each(
                                "common.emit.output_mapping",
                                common.getEmit().getOutputMappingList(),
                                index -> InvalidPlanException.pick(columns, index, "column")));
    }
}

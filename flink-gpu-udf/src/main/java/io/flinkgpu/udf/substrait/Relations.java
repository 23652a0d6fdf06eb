package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.udf.substrait.document.Refusal;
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
final class Relations {
    private final Types types;
    private final Functions functions;
    private final Aggregations aggregations;

    Relations(Types types, Functions functions, Choices settings) {
        this.types = types;
        this.functions = functions;
        this.aggregations = new Aggregations(settings);
    }

    GpuStream apply(Chain chain, Rows table) {
        Rows rows = table;
        for (Chain.Link link : chain.links()) {
            Rows input = rows;
            rows = Refusal.at(link.path(), () -> apply(link.relation(), input));
        }
        Rows result = rows;
        List<String> names = chain.names();
        if (result.columns().isEmpty()) {
            throw Refusal.of("Its result has no columns.");
        }
        return names == null
                ? result.named(result.columns(), result.namesOf(result.columns()))
                : Refusal.at(chain.rootPath() + ".names", () -> result.named(names));
    }

    private Rows apply(Rel relation, Rows input) {
        Scalars expressions = new Scalars(types, functions, input.columns());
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
                                        Refusal.each(
                                                "expressions",
                                                project.getExpressionsList(),
                                                expressions::of)
                                                .stream())
                                .toList());
            }
            default -> {
                Rows groups = aggregations.apply(relation.getAggregate(), input, expressions);
                yield emit(relation.getAggregate().getCommon(), groups, groups.columns());
            }
        };
    }

    /**
     * Applies a read's filter and projection. Its {@code best_effort_filter} is ignored, as
     * Substrait allows.
     */
    private static Rows read(ReadRel read, Rows table, Scalars expressions) {
        Rows kept =
                read.hasFilter()
                        ? table.filter(expressions.condition("filter", read.getFilter()))
                        : table;
        return emit(
                read.getCommon(),
                kept,
                !read.hasProjection()
                        ? table.columns()
                        : Refusal.each(
                                "projection.select.struct_items",
                                read.getProjection().getSelect().getStructItemsList(),
                                item -> column(item, table)));
    }

    private static Expr column(Expression.MaskExpression.StructItem item, Rows table) {
        if (item.hasChild()) {
            throw Refusal.of("A read's projection can take only whole columns.");
        }
        return Refusal.pick(table.columns(), item.getField(), "column");
    }

    /** Selects the columns that a relation's {@code emit} lists, or all if it has none. */
    private static Rows emit(RelCommon common, Rows rows, List<Expr> columns) {
        return rows.select(
                !common.hasEmit()
                        ? columns
                        : Refusal.each(
                                "common.emit.output_mapping",
                                common.getEmit().getOutputMappingList(),
                                index -> Refusal.pick(columns, index, "column")));
    }
}

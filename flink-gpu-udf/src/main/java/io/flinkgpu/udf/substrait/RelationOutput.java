package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.api.Expressions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.api.GpuStream;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.table.types.logical.RowType;

/**
 * The result of a translated relation: a stream, and the relation's columns as expressions over it.
 *
 * @param columns the columns that the plan refers to by position
 * @param bounds the start and the end of a row's window, which the plan cannot refer to. The list
 *     is empty before an aggregate.
 */
record RelationOutput(GpuStream stream, List<Expr> columns, List<Expr> bounds) {
    static final List<String> BOUNDS = List.of("window_start", "window_end");

    RelationOutput filter(Expr condition) {
        return new RelationOutput(stream.filter(Expressions.resolved(condition)), columns, bounds);
    }

    /**
     * Replaces the columns by these values. Unless all are trivial, it adds a select to the stream,
     * so that later expressions do not compute them again.
     */
    RelationOutput select(List<Expr> values) {
        if (values.stream().allMatch(ExprTrees::isTrivial)) {
            return new RelationOutput(stream, values, bounds);
        }
        GpuStream selected = named(values, namesOf(values));
        List<Expr> all = Exprs.columns(selected.schema());
        return new RelationOutput(
                selected, all.subList(0, values.size()), all.subList(values.size(), all.size()));
    }

    /**
     * Returns unique names for the values, which appear in error messages and uids. A column of the
     * stream keeps its name, and any other value is named by its position.
     */
    List<String> namesOf(List<Expr> values) {
        List<String> names = new ArrayList<>();
        for (Expr value : values) {
            names.add(
                    SubstraitNames.uniqueName(
                            value instanceof Expr.Column column && column.path().size() == 1
                                    ? stream.schema().getFieldNames().get(column.path().get(0))
                                    : "$" + names.size(),
                            names));
        }
        return names;
    }

    /** Selects the values under these names, followed by the window's bounds. */
    GpuStream named(List<Expr> values, List<String> names) {
        List<Expression> all = new ArrayList<>();
        for (Expr value : values) {
            all.add(Expressions.resolved(value).as(names.get(all.size())));
        }
        for (int bound = 0; bound < bounds.size(); bound++) {
            all.add(
                    Expressions.resolved(bounds.get(bound))
                            .as(SubstraitNames.uniqueName(BOUNDS.get(bound), names)));
        }
        return stream.select(all.toArray(Expression[]::new));
    }

    /** Selects the columns, named from Substrait's depth-first list, and the window's bounds. */
    GpuStream named(List<String> names) {
        RowType schema = SubstraitNames.withNames(Schemas.of(ExprTrees.types(columns)), names);
        return named(
                IntStream.range(0, columns.size())
                        .mapToObj(index -> Exprs.cast(columns.get(index), schema.getTypeAt(index)))
                        .toList(),
                schema.getFieldNames());
    }
}

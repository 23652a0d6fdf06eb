package io.flinkgpu.operators.api;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.api.Expressions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.plan.Relation;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.RowType;

/** Users' expressions, checked against a schema and each given a name. */
record NamedColumns(List<String> names, List<Expr> expressions) {
    static NamedColumns resolve(RowType input, Expression... columns) {
        return resolve(column -> column.resolve(input), columns);
    }

    private static NamedColumns resolve(
            Function<Expression, Expr> resolver, Expression... columns) {
        return new NamedColumns(
                IntStream.range(0, columns.length)
                        .mapToObj(index -> nameAt(index, columns[index].name()))
                        .toList(),
                Arrays.stream(columns).map(resolver).toList());
    }

    /** The same for the columns of a {@code select}. */
    static NamedColumns selected(Function<Expression, Expr> resolver, Expression... columns) {
        if (columns.length == 0) {
            throw new ValidationException("select needs at least one column.");
        }
        return resolve(resolver, columns);
    }

    static Expression[] named(String first, String... more) {
        return Stream.concat(Stream.of(first), Arrays.stream(more))
                .map(Expressions::col)
                .toArray(Expression[]::new);
    }

    /** A column without a name gets the one that SQL would give it. */
    static String nameAt(int position, Optional<String> name) {
        return name.orElse("EXPR$" + position);
    }

    /** The columns of both sides of a join, whose names must differ. */
    static RowType both(RowType left, RowType right) {
        return Relation.schemaOf(
                Stream.of(left, right).flatMap(side -> side.getFieldNames().stream()).toList(),
                unnamed(left, right).getChildren());
    }

    static RowType unnamed(RowType left, RowType right) {
        return Schemas.of(
                Stream.of(left, right).flatMap(side -> side.getChildren().stream()).toList());
    }

    /** The names of a schema's columns, and then these. */
    static List<String> after(RowType schema, List<String> more) {
        return Stream.concat(schema.getFieldNames().stream(), more.stream()).toList();
    }
}

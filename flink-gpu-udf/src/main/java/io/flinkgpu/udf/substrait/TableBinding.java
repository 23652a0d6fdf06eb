package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import io.flinkgpu.udf.substrait.function.SubstraitCasts;
import java.util.List;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * Binds the columns of a plan's table to those of a stream, by name. The stream may have further
 * columns, and any order.
 */
final class TableBinding {
    private TableBinding() {}

    /**
     * Returns an expression over the stream for each of the table's columns, cast to the type that
     * the plan declares.
     */
    static List<Expr> columns(RowType table, RowType stream) {
        return table.getFields().stream()
                .map(
                        column ->
                                bind(
                                        Exprs.column(stream, find(column, stream, "The stream")),
                                        column.getType()))
                .toList();
    }

    private static int find(RowType.RowField wanted, RowType row, String owner) {
        return SubstraitNames.match(wanted.getName(), row.getFieldNames())
                .map(row::getFieldIndex)
                .orElseThrow(
                        () ->
                                InvalidPlanException.of(
                                        "%s has no column `%s`, which the plan reads as %s. It has"
                                                + " %s.",
                                        owner,
                                        wanted.getName(),
                                        wanted.getType(),
                                        row.getFieldNames()));
    }

    private static Expr bind(Expr value, LogicalType wanted) {
        if (value.type().equals(wanted)) {
            return value;
        } else if (wanted instanceof RowType fields && value.type() instanceof RowType row) {
            List<Expr> found =
                    fields.getFields().stream()
                            .map(
                                    field ->
                                            bind(
                                                    Exprs.field(
                                                            value, find(field, row, value.label())),
                                                    field.getType()))
                            .toList();
            return Exprs.onlyIf(Exprs.isNotNull(value), new Expr.Call(Op.ROW, found, wanted));
        } else if (!wanted.getChildren().isEmpty() && wanted.is(value.type().getTypeRoot())) {
            LogicalType element = Layout.children(value.type()).get(0);
            return new Expr.EachElement(
                    value,
                    bind(
                            new Expr.Column(List.of(0), element, "an element of " + value),
                            Layout.children(wanted).get(0)),
                    wanted);
        } else if (!SubstraitCasts.isLossless(value.type(), wanted)) {
            throw InvalidPlanException.of(
                    "The plan reads %s as %s, but the stream has it as %s.",
                    value, wanted, value.type());
        }
        return Exprs.cast(value, wanted);
    }
}

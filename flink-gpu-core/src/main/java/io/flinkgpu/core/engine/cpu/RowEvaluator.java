package io.flinkgpu.core.engine.cpu;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import org.jspecify.annotations.Nullable;

/** Walks an expression for one row at a time. */
final class RowEvaluator {
    private final HostTable table;

    RowEvaluator(HostTable table) {
        this.table = table;
    }

    HostColumn evaluateAll(Expr expression) {
        if (expression instanceof Expr.Column column) {
            return table.columnAt(column.path());
        }
        ColumnBuilder result = new ColumnBuilder(expression.type());
        for (int row = 0; row < table.rowCount(); row++) {
            result.append(evaluate(expression, row));
        }
        return result.build();
    }

    boolean isTrue(Expr condition, int row) {
        return evaluate(condition, row) instanceof Boolean value && value;
    }

    private @Nullable Object evaluate(Expr expression, int row) {
        if (expression instanceof Expr.Column column) {
            return table.columnAt(column.path()).get(row);
        } else if (expression instanceof Expr.Literal literal) {
            return literal.internalValue();
        } else if (expression instanceof Expr.Case choice) {
            return evaluate(
                    isTrue(choice.condition(), row) ? choice.then() : choice.otherwise(), row);
        }
        Expr.Call call = (Expr.Call) expression;
        return switch (call.op()) {
            case AND -> logic(call, row, false);
            case OR -> logic(call, row, true);
            case IS_NULL -> evaluate(call.argument(0), row) == null;
            case ROW_INDEX -> row;
            case HASH ->
                    Scalars.hash(
                            (Long) requireNonNull(evaluate(call.argument(0), row)),
                            evaluate(call.argument(1), row));
            default -> unlessNull(call, row);
        };
    }

    /** AND or OR, whichever the value {@code decisive} decides. */
    private @Nullable Boolean logic(Expr.Call call, int row, boolean decisive) {
        boolean unknown = false;
        for (Expr argument : call.arguments()) {
            Boolean value = (Boolean) evaluate(argument, row);
            if (value == null) {
                unknown = true;
            } else if (value == decisive) {
                return decisive;
            }
        }
        return unknown ? null : !decisive;
    }

    private @Nullable Object unlessNull(Expr.Call call, int row) {
        Object first = evaluate(call.argument(0), row);
        if (call.arguments().size() == 1) {
            return first == null ? null : Scalars.unary(call.op(), first, call.type());
        }
        Object second = evaluate(call.argument(1), row);
        try {
            return first == null || second == null
                    ? null
                    : Scalars.binary(call.op(), first, second, call.type());
        } catch (ArithmeticException e) {
            throw call.divisionFailed();
        }
    }
}

package io.flinkgpu.core.engine.cpu;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.Cancellation;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.DecimalType;
import org.jspecify.annotations.Nullable;

/**
 * Walks an expression for one row at a time. This is the cpu engine's way, and the way of the rows
 * that the kernel defers.
 */
@Internal
public final class RowEvaluator {
    private final HostTable table;
    private final Map<Expr.Variable, @Nullable Object> variables = new HashMap<>();

    RowEvaluator(HostTable table) {
        this.table = table;
    }

    /** As {@link Engine#evaluate}. */
    public static HostTable evaluate(HostTable table, List<Expr> expressions) {
        return HostTable.of(
                table.rowCount(),
                expressions.stream().map(new RowEvaluator(table)::evaluateAll).toList());
    }

    private HostColumn evaluateAll(Expr expression) {
        if (expression instanceof Expr.Column column) {
            return table.columnAt(column.path());
        }
        ColumnBuilder result = new ColumnBuilder(expression.type());
        for (int row = 0; row < table.rowCount(); row++) {
            Cancellation.check();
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
        } else if (expression instanceof Expr.Variable variable) {
            return variables.get(variable);
        } else if (expression instanceof Expr.Let let) {
            variables.put(let.variable(), evaluate(let.value(), row));
            return evaluate(let.body(), row);
        }
        Expr.Call call = (Expr.Call) expression;
        return switch (call.op()) {
            case AND -> logic(call, row, false);
            case OR -> logic(call, row, true);
            case IS_NULL -> evaluate(call.argument(0), row) == null;
            case ROW_INDEX -> row;
            case FAIL ->
                    throw new ArithmeticException(
                            String.format(
                                    "%s The arguments are %.200s.",
                                    call.constant(0, String.class),
                                    call.arguments().stream()
                                            .skip(1)
                                            .map(argument -> evaluate(argument, row))
                                            .toList()));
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
        List<Object> values = new ArrayList<>();
        for (Expr argument : call.arguments()) {
            Object value = evaluate(argument, row);
            if (value != null) {
                values.add(value);
            }
        }
        if (values.size() < call.arguments().size()) {
            return null;
        }
        try {
            if (call.op().isFunction()) {
                return new Functions(call, values).apply();
            }
            return values.size() == 1
                    ? Scalars.unary(call.op(), values.get(0), call.type())
                    : Scalars.binary(call.op(), values.get(0), values.get(1), call.type());
        } catch (RuntimeException e) {
            throw failure(call, values, e);
        }
    }

    private static RuntimeException failure(
            Expr.Call call, List<Object> values, RuntimeException cause) {
        if (call.is(Op.DIVIDE) || call.is(Op.MODULO)) {
            boolean unbounded = call.is(Op.MODULO) && call.type() instanceof DecimalType;
            return new ArithmeticException(
                    "Division by zero"
                            + (unbounded ? ", or a quotient of over 38 digits," : "")
                            + " in "
                            + call
                            + ".");
        }
        return new IllegalArgumentException(
                String.format(
                        "Cannot compute %s for the value '%.200s': %.300s",
                        call, values.get(0), cause),
                cause);
    }
}

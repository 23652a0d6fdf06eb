package io.flinkgpu.core.api;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.function.Signature;
import io.flinkgpu.core.table.Schemas;
import java.util.Arrays;
import java.util.List;
import java.util.stream.Collectors;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;

/**
 * The factory methods of {@link Expression}. Import them statically:
 *
 * <pre>{@code
 * when(col("bid").get("price").isGreater(1000), "high").otherwise("low").as("band")
 * }</pre>
 */
@PublicEvolving
public final class Expressions {
    private Expressions() {}

    /**
     * Returns the column with exactly this name. For a nested field, use {@link Expression#get}.
     */
    public static Expression col(String name) {
        return new Expression(requireNonNull(name), input -> Exprs.column(input, name));
    }

    /**
     * Returns a constant. The value is a boxed primitive, {@code BigDecimal}, {@code String},
     * {@code byte[]}, {@code LocalDate}, {@code LocalTime}, {@code LocalDateTime} or {@code
     * Instant}.
     */
    public static Expression lit(Object value) {
        Expr literal =
                Exprs.literal(
                        requireNonNull(
                                value, "A literal cannot be null: use nullOf(type), or isNull()."));
        return new Expression(null, input -> literal);
    }

    /** Returns a NULL of this type. */
    public static Expression nullOf(DataType type) {
        Expr literal =
                Exprs.nullOf(Schemas.normalize(RowType.of(type.getLogicalType())).getTypeAt(0));
        return new Expression(null, input -> literal);
    }

    /**
     * Returns a call of a user's function, for {@code select}, {@code filter} and a join's {@code
     * where}. Each argument is an expression, or a value for {@link #lit}.
     */
    public static Expression call(GpuScalarFunction function, Object... arguments) {
        DeclaredFunction declared = function.overBatches();
        Signature signature = declared.signature();
        List<Expression> operands = Arrays.stream(arguments).map(Expression::of).toList();
        return new Expression(
                null,
                input -> {
                    List<Expr> given =
                            operands.stream().map(each -> each.resolveWithCalls(input)).toList();
                    return Exprs.call(
                            declared,
                            signature.bind(given),
                            signature.result(),
                            given.stream()
                                    .map(Expr::label)
                                    .collect(
                                            Collectors.joining(", ", signature.name() + "(", ")")));
                });
    }

    /**
     * Wraps a resolved expression. It is valid only on a stream with the columns it was made for.
     */
    @Internal
    public static Expression resolved(Expr expression) {
        return new Expression(null, input -> expression);
    }

    /** Starts a CASE with its first branch. Only the chosen result is evaluated for each row. */
    public static CaseExpression when(Expression condition, Object result) {
        return new CaseExpression(List.of(condition), List.of(Expression.of(result)));
    }
}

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
 * Where expressions start. Import these statically:
 *
 * <pre>{@code
 * when(col("bid").get("price").isGreater(1000), "high").otherwise("low").as("band")
 * }</pre>
 */
@PublicEvolving
public final class Expressions {
    private Expressions() {}

    /** The column of exactly this name. For a nested field, go on with {@link Expression#get}. */
    public static Expression col(String name) {
        return new Expression(requireNonNull(name), input -> Exprs.column(input, name));
    }

    /**
     * A constant: a boxed primitive, {@code BigDecimal}, {@code String}, {@code byte[]}, {@code
     * LocalDate}, {@code LocalTime}, {@code LocalDateTime} or {@code Instant}.
     */
    public static Expression lit(Object value) {
        Expr literal =
                Exprs.literal(
                        requireNonNull(
                                value, "A literal cannot be null: use nullOf(type), or isNull()."));
        return new Expression(null, input -> literal);
    }

    public static Expression nullOf(DataType type) {
        Expr literal =
                Exprs.nullOf(Schemas.normalize(RowType.of(type.getLogicalType())).getTypeAt(0));
        return new Expression(null, input -> literal);
    }

    /**
     * A call of a user's function, for {@code select}, {@code filter} and a join's {@code where}.
     * Each argument is an expression, or a value for {@link #lit}.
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

    /** For a stream with the columns that it was made over. */
    @Internal
    public static Expression resolved(Expr expression) {
        return new Expression(null, input -> expression);
    }

    /** The first branch of a CASE. A row evaluates only the result that it gets. */
    public static CaseExpression when(Expression condition, Object result) {
        return new CaseExpression(List.of(condition), List.of(Expression.of(result)));
    }
}

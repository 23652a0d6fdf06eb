package io.flinkgpu.core.api;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.expr.Trees;
import java.util.List;
import java.util.Optional;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * A computation over the columns of a stream, with the types and results of Flink SQL. Start one
 * with {@link Expressions}.
 *
 * <p>Where a method takes an {@code Object}, that is another expression or a value for {@link
 * Expressions#lit}. Names and types are checked when the expression is given to a stream.
 */
@PublicEvolving
public class Expression {
    private final @Nullable String name;

    /** The operands, which are resolved first and without recursion, since a chain may be long. */
    private final List<Expression> operands;

    /** Makes this expression from the input's columns and the resolved operands. */
    private final BiFunction<RowType, List<Expr>, Expr> builder;

    Expression(@Nullable String name, Function<RowType, Expr> resolver) {
        this(name, List.of(), (input, none) -> resolver.apply(input));
    }

    Expression(
            @Nullable String name,
            List<Expression> operands,
            BiFunction<RowType, List<Expr>, Expr> builder) {
        this.name = name;
        this.operands = operands;
        this.builder = builder;
    }

    /** Names the result. A column or a field keeps its own name by default. */
    public Expression as(String name) {
        return new Expression(requireNonNull(name), operands, builder);
    }

    /** Returns a field of this ROW, which is NULL where the row is NULL. */
    public Expression get(String field) {
        return new Expression(field, input -> Exprs.field(resolveWithCalls(input), field));
    }

    public Expression plus(Object other) {
        return binary(Exprs::arithmetic, Op.ADD, other);
    }

    public Expression minus(Object other) {
        return binary(Exprs::arithmetic, Op.SUBTRACT, other);
    }

    public Expression times(Object other) {
        return binary(Exprs::arithmetic, Op.MULTIPLY, other);
    }

    /**
     * Divides, and truncates an integer result toward zero. An integer or decimal divisor of zero
     * fails the job.
     */
    public Expression dividedBy(Object other) {
        return binary(Exprs::arithmetic, Op.DIVIDE, other);
    }

    /** Returns the remainder of integers or decimals, which has the sign of this expression. */
    public Expression mod(Object other) {
        return binary(Exprs::arithmetic, Op.MODULO, other);
    }

    public Expression negate() {
        return unary(Exprs::negate);
    }

    public Expression isEqual(Object other) {
        return binary(Exprs::compare, Op.EQUAL, other);
    }

    public Expression isNotEqual(Object other) {
        return binary(Exprs::compare, Op.NOT_EQUAL, other);
    }

    public Expression isLess(Object other) {
        return binary(Exprs::compare, Op.LESS, other);
    }

    public Expression isLessOrEqual(Object other) {
        return binary(Exprs::compare, Op.LESS_OR_EQUAL, other);
    }

    public Expression isGreater(Object other) {
        return binary(Exprs::compare, Op.GREATER, other);
    }

    public Expression isGreaterOrEqual(Object other) {
        return binary(Exprs::compare, Op.GREATER_OR_EQUAL, other);
    }

    /** Logical AND. It skips {@code other} where this is FALSE, so this can guard a division. */
    public Expression and(Object other) {
        return binary(Exprs::logic, Op.AND, other);
    }

    /** Logical OR. It skips {@code other} where this is TRUE. */
    public Expression or(Object other) {
        return binary(Exprs::logic, Op.OR, other);
    }

    public Expression not() {
        return unary(value -> Exprs.logic(Op.NOT, value));
    }

    public Expression isNull() {
        return unary(Exprs::isNull);
    }

    public Expression isNotNull() {
        return isNull().not();
    }

    @Internal
    public Optional<String> name() {
        return Optional.ofNullable(name);
    }

    /**
     * Resolves names and types against the input, for a use that may evaluate the expression
     * several times for one row.
     *
     * @throws ValidationException if the expression calls a user's function, which must run only
     *     once for each row
     */
    @Internal
    public Expr resolve(RowType input) {
        Expr resolved = resolveWithCalls(input);
        List<Expr.BatchCall> calls = ExprTrees.batchCalls(List.of(resolved));
        if (!calls.isEmpty()) {
            throw new ValidationException(
                    String.format(
                            "Only a stream's select and filter, and a join's where, can call a"
                                    + " function. Select %s as a column first.",
                            calls.get(0)));
        }
        return resolved;
    }

    /** Resolves names and types against the input, and allows calls of users' functions. */
    @Internal
    public Expr resolveWithCalls(RowType input) {
        return Trees.<Expression, Expr>fold(
                this, node -> node.operands, (node, values) -> node.builder.apply(input, values));
    }

    static Expression of(Object operand) {
        return operand instanceof Expression expression ? expression : Expressions.lit(operand);
    }

    private Expression unary(UnaryOperator<Expr> operation) {
        return new Expression(
                null, List.of(this), (input, values) -> operation.apply(values.get(0)));
    }

    private Expression binary(BinaryBuilder operation, Op op, Object other) {
        return new Expression(
                null,
                List.of(this, of(other)),
                (input, values) -> operation.build(op, values.get(0), values.get(1)));
    }

    private interface BinaryBuilder {
        Expr build(Op op, Expr left, Expr right);
    }
}

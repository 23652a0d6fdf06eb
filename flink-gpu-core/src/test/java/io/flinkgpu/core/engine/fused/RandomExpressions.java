package io.flinkgpu.core.engine.fused;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.testing.internal.RandomData;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.FloatType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarCharType;

/** Seeded random expressions over a schema, using every operation. */
final class RandomExpressions {
    private static final List<Op> ARITHMETIC =
            List.of(Op.ADD, Op.SUBTRACT, Op.MULTIPLY, Op.DIVIDE, Op.MODULO);
    private static final List<Op> COMPARISONS =
            List.of(
                    Op.EQUAL,
                    Op.NOT_EQUAL,
                    Op.LESS,
                    Op.LESS_OR_EQUAL,
                    Op.GREATER,
                    Op.GREATER_OR_EQUAL);
    private static final List<Object> LITERALS =
            List.of(
                    0,
                    1,
                    -1,
                    7L,
                    Long.MIN_VALUE,
                    0.5,
                    2.5f,
                    new BigDecimal("0.908"),
                    "",
                    "a",
                    "日本語",
                    true,
                    new byte[] {-1},
                    LocalDate.EPOCH,
                    LocalTime.NOON,
                    Instant.EPOCH,
                    LocalDateTime.of(1969, 12, 31, 23, 59));

    private final RandomData data;
    private final List<Expr> leaves = new ArrayList<>();

    RandomExpressions(RandomData data, RowType schema) {
        this.data = data;
        Exprs.columns(schema).forEach(this::addWithFields);
        LITERALS.forEach(value -> leaves.add(Exprs.literal(value)));
        leaves.add(Exprs.nullOf(Exprs.INT));
        leaves.add(Exprs.nullOf(VarCharType.STRING_TYPE));
    }

    private void addWithFields(Expr column) {
        leaves.add(column);
        if (column.type() instanceof RowType row) {
            row.getFieldNames().forEach(name -> addWithFields(Exprs.field(column, name)));
        }
    }

    /** Returns a random expression, and retries until its arguments have valid types. */
    Expr next(int depth) {
        while (depth > 0) {
            try {
                return attempt(depth - 1);
            } catch (ValidationException wrongTypes) {
                depth = data.oneIn(40) ? depth - 1 : depth;
            }
        }
        return data.pick(leaves);
    }

    private Expr attempt(int depth) {
        Expr left = next(data.random().nextInt(depth + 1));
        Expr right = next(data.random().nextInt(depth + 1));
        return switch (data.random().nextInt(14)) {
            case 0, 1, 2, 3, 4 -> guarded(data.pick(ARITHMETIC), left, right);
            case 5, 6, 7 -> Exprs.compare(data.pick(COMPARISONS), left, right);
            case 8 ->
                    Exprs.logic(data.oneIn(2) ? Op.AND : Op.OR, condition(left), condition(right));
            case 9, 10 ->
                    Exprs.ifElse(
                            condition(next(depth)),
                            left,
                            data.oneIn(3) ? Exprs.nullOf(left.type()) : right);
            case 11 -> data.oneIn(2) ? Exprs.negate(left) : Exprs.logic(Op.NOT, left);
            default -> internal(left);
        };
    }

    private static Expr condition(Expr any) {
        return any.type().is(LogicalTypeRoot.BOOLEAN) ? any : Exprs.isNull(any);
    }

    private static Expr guarded(Op op, Expr left, Expr right) {
        Expr result = Exprs.arithmetic(op, left, right);
        return op == Op.DIVIDE || op == Op.MODULO
                ? Exprs.ifElse(
                        Exprs.compare(Op.NOT_EQUAL, right, Exprs.literal(0)),
                        result,
                        Exprs.nullOf(result.type()))
                : result;
    }

    /** Wraps a value in an operation that the operators use internally, such as the key hash. */
    private Expr internal(Expr value) {
        LogicalType type = value.type();
        if (type.is(LogicalTypeFamily.APPROXIMATE_NUMERIC)) {
            Expr bits =
                    Exprs.call(
                            Op.TO_ORDERED_BITS,
                            type.is(LogicalTypeRoot.FLOAT) ? Exprs.INT : Exprs.BIGINT,
                            value);
            return data.oneIn(2) ? bits : Exprs.call(Op.FROM_ORDERED_BITS, type, bits);
        } else if (type instanceof DecimalType && data.oneIn(2)) {
            LogicalType half = new DecimalType(38, 0);
            return Exprs.call(
                    Op.DECIMAL_JOIN,
                    new DecimalType(38, data.random().nextInt(39)),
                    Exprs.call(Op.DECIMAL_HIGH, half, value),
                    Exprs.call(Op.DECIMAL_LOW, half, value));
        } else if (type.is(LogicalTypeFamily.EXACT_NUMERIC) && data.oneIn(2)) {
            return Exprs.cast(
                    value,
                    data.pick(
                            List.of(data.decimalType(), Exprs.INT, Exprs.DOUBLE, new FloatType())));
        } else if (type.is(LogicalTypeFamily.TIMESTAMP) && data.oneIn(2)) {
            return Exprs.call(Op.FROM_EPOCH_MILLIS, type, Exprs.epochMillis(value));
        }
        return Layout.of(type).isNested()
                ? Exprs.isNull(value)
                : KeyHash.keyGroup(List.of(value), 32_768);
    }
}

package io.flinkgpu.core.expr;

import io.flinkgpu.core.table.Layout;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.table.types.logical.utils.LogicalTypeMerging;

/** The types that Flink SQL gives to combinations of numbers. */
final class NumericTypes {
    private NumericTypes() {}

    /** Returns the type to which Flink casts two numbers in order to combine them. */
    static LogicalType common(LogicalType left, LogicalType right) {
        if (isFloating(left) != isFloating(right)) {
            LogicalType exact = isFloating(left) ? right : left;
            return exact instanceof DecimalType ? Exprs.DOUBLE : isFloating(left) ? left : right;
        } else if (isFloating(left)) {
            // Flink's planner gives FLOAT and DOUBLE the same precision, and keeps the first.
            return left;
        } else if (left instanceof DecimalType || right instanceof DecimalType) {
            DecimalType one = asDecimal(left);
            DecimalType other = asDecimal(right);
            int whole =
                    Math.max(
                            one.getPrecision() - one.getScale(),
                            other.getPrecision() - other.getScale());
            int scale =
                    Math.min(
                            Math.max(one.getScale(), other.getScale()),
                            DecimalType.MAX_PRECISION - whole);
            return new DecimalType(whole + scale, scale);
        }
        return Layout.of(left).width() >= Layout.of(right).width() ? left : right;
    }

    /** Returns the result type of an arithmetic operation. */
    static LogicalType result(Op op, LogicalType left, LogicalType right) {
        if (op == Op.MODULO
                && asDecimal(left).getScale() == 0
                && asDecimal(right).getScale() == 0) {
            return right;
        }
        LogicalType common = common(left, right);
        if (!(common instanceof DecimalType)) {
            return common;
        }
        int p1 = asDecimal(left).getPrecision();
        int s1 = asDecimal(left).getScale();
        int p2 = asDecimal(right).getPrecision();
        int s2 = asDecimal(right).getScale();
        DecimalType type =
                switch (op) {
                    case ADD, SUBTRACT ->
                            LogicalTypeMerging.findAdditionDecimalType(p1, s1, p2, s2);
                    case MULTIPLY ->
                            LogicalTypeMerging.findMultiplicationDecimalType(p1, s1, p2, s2);
                    case DIVIDE -> LogicalTypeMerging.findDivisionDecimalType(p1, s1, p2, s2);
                    case MODULO -> LogicalTypeMerging.findModuloDecimalType(p1, s1, p2, s2);
                    default -> throw new IllegalArgumentException(op + " is not arithmetic.");
                };
        return type.copy(true);
    }

    /** Returns the smallest DECIMAL that holds every value of an exact numeric type. */
    static DecimalType asDecimal(LogicalType exact) {
        return new DecimalType(
                LogicalTypeChecks.getPrecision(exact), LogicalTypeChecks.getScale(exact));
    }

    private static boolean isFloating(LogicalType type) {
        return type.is(LogicalTypeFamily.APPROXIMATE_NUMERIC);
    }
}

package io.flinkgpu.operators.function;

import io.flinkgpu.core.expr.Exprs;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/**
 * Decides which implicit casts the {@code GpuStream} API makes: only those that lose no
 * information.
 */
@Internal
public final class LosslessCasts {
    /** The number of decimal digits that each floating-point type holds exactly. */
    private static final Map<LogicalTypeRoot, Integer> EXACT_DIGITS =
            Map.of(LogicalTypeRoot.FLOAT, 7, LogicalTypeRoot.DOUBLE, 15);

    private LosslessCasts() {}

    /** Returns whether every value of the first type can be cast to the second without loss. */
    public static boolean isLossless(LogicalType from, LogicalType to) {
        if (from.equals(to)) {
            return true;
        } else if (from.is(LogicalTypeFamily.EXACT_NUMERIC)
                && to.is(LogicalTypeFamily.EXACT_NUMERIC)) {
            return (to.is(LogicalTypeRoot.DECIMAL) || from.is(LogicalTypeFamily.INTEGER_NUMERIC))
                    && LogicalTypeChecks.getScale(from) <= LogicalTypeChecks.getScale(to)
                    && wholeDigits(from) <= wholeDigits(to);
        } else if (from.is(LogicalTypeFamily.INTEGER_NUMERIC)) {
            return wholeDigits(from) <= EXACT_DIGITS.getOrDefault(to.getTypeRoot(), 0);
        } else if (from.isAnyOf(LogicalTypeFamily.TIMESTAMP, LogicalTypeFamily.TIME)) {
            return to.is(from.getTypeRoot())
                    && LogicalTypeChecks.getPrecision(from) <= LogicalTypeChecks.getPrecision(to);
        }
        // The lengths of strings are not enforced.
        return (from.is(LogicalTypeRoot.FLOAT) && to.is(LogicalTypeRoot.DOUBLE))
                || Stream.of(LogicalTypeFamily.CHARACTER_STRING, LogicalTypeFamily.BINARY_STRING)
                        .anyMatch(family -> from.is(family) && to.is(family));
    }

    /** Returns a type that both types can be cast to without loss, if there is one. */
    public static Optional<LogicalType> commonType(LogicalType one, LogicalType other) {
        return Stream.concat(Exprs.commonType(one, other).stream(), Stream.of(one, other))
                .filter(type -> isLossless(one, type) && isLossless(other, type))
                .findFirst();
    }

    private static int wholeDigits(LogicalType exact) {
        return LogicalTypeChecks.getPrecision(exact) - LogicalTypeChecks.getScale(exact);
    }
}

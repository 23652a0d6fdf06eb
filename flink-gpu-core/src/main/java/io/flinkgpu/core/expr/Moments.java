package io.flinkgpu.core.expr;

import java.math.BigDecimal;
import java.util.Iterator;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;

/**
 * Defines the sums from which a variance is computed exactly. They are sums of integers, so they
 * merge in any order and a retraction undoes an addition exactly. They are stored in state, so
 * their definition must not change.
 *
 * <p>The variance of n numbers is {@code (n * sum(x * x) - sum(x) * sum(x)) / (n * n)}. Where the
 * numbers are nearly equal the subtraction cancels almost all digits, so the sums must not round.
 * An integer, the unscaled value of a decimal, and their squares are therefore cut into {@link
 * #DIGITS} digits of 64 bits, each with a sum of its own.
 *
 * <p>A floating-point number is an integer times a power of two, but its square would need 66 such
 * digits. So its digits wrap around, which is arithmetic modulo 2^320 - 1. The difference can still
 * be recovered if all numbers other than zero lie in two adjacent <em>bands</em>, as nearly equal
 * numbers do. A band is a range of {@link #BAND_EXPONENTS} binary exponents. The sums {@link
 * #BANDED}, {@link #BANDS} and {@link #SQUARED_BANDS} tell whether the numbers lie in two such
 * bands, and in which.
 */
@Internal
public final class Moments {
    public static final int DIGITS = 5;
    public static final int BAND_EXPONENTS = 32;

    // The indexes of the sums, which must match moments.cuh. NaN and the infinities add to no sum.

    /** Counts the numbers. */
    public static final int COUNT = 0;

    /** Counts the floating-point numbers other than zero. */
    public static final int BANDED = 1;

    /** Sums the band numbers of the floating-point numbers. */
    public static final int BANDS = 2;

    /** Sums the squares of the band numbers. */
    public static final int SQUARED_BANDS = 3;

    /** Sums the lowest digit of each number, with its sign. The higher digits' sums follow. */
    public static final int VALUES = 4;

    /** Sums the lowest digit of each number's square. The higher digits' sums follow. */
    public static final int SQUARES = VALUES + DIGITS;

    private static final LogicalType DIGIT = new DecimalType(DecimalType.MAX_PRECISION, 0);

    /** The largest precision at which a DECIMAL's unscaled value fits in 64 bits. */
    private static final int SHORT_DECIMAL = 18;

    private Moments() {}

    /** Returns the expression for what a number adds to the sum with this index. */
    public static Expr term(Expr number, int index) {
        return Exprs.call(
                Op.MOMENT, index < VALUES ? Exprs.BIGINT : DIGIT, number, Exprs.literal(index));
    }

    /** Returns each {@link #term} that can differ from zero for the number's type, by index. */
    public static List<Expr> terms(Expr number) {
        return IntStream.range(0, SQUARES + DIGITS)
                .filter(index -> isUsed(number.type(), index))
                .mapToObj(index -> term(number, index))
                .toList();
    }

    /**
     * Returns the expression for the sum of the numbers' squared deviations from their mean, as a
     * DOUBLE. It is NULL where there is no number, or where the numbers do not lie in two adjacent
     * bands.
     *
     * @param type the type of the numbers
     * @param sums the sum of each of the {@link #terms} of that type
     */
    public static Expr squaredDeviations(LogicalType type, List<? extends Expr> sums) {
        Iterator<? extends Expr> next = sums.iterator();
        List<Expr> all =
                IntStream.range(0, SQUARES + DIGITS)
                        .mapToObj(index -> isUsed(type, index) ? next.next() : Exprs.literal(0L))
                        .toList();
        Expr deviations = new Expr.Call(Op.SQUARED_DEVIATIONS, all, Exprs.DOUBLE);
        return type instanceof DecimalType decimal
                ? Exprs.arithmetic(
                        Op.DIVIDE,
                        deviations,
                        Exprs.literal(BigDecimal.TEN.pow(2 * decimal.getScale()).doubleValue()))
                : deviations;
    }

    /** An exact number has no band, and only its lowest digits can differ from zero. */
    private static boolean isUsed(LogicalType type, int index) {
        if (index == COUNT || type.is(LogicalTypeFamily.APPROXIMATE_NUMERIC)) {
            return true;
        }
        int digits =
                type instanceof DecimalType decimal && decimal.getPrecision() > SHORT_DECIMAL
                        ? 2
                        : 1;
        return index >= VALUES
                && (index < SQUARES ? index - VALUES < digits : index - SQUARES < 2 * digits);
    }
}

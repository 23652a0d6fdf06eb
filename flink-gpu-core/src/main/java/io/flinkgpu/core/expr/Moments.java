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
 * The sums from which a variance follows exactly. They are sums of integers, so they merge in any
 * order and a retraction leaves no trace. State holds them, so their definition must not change.
 *
 * <p>The variance of n numbers is {@code (n * sum(x * x) - sum(x) * sum(x)) / (n * n)}. Where the
 * numbers are nearly equal the subtraction cancels almost all digits, so the sums must not round.
 * An integer, the unscaled value of a decimal, and their squares are therefore cut into {@link
 * #DIGITS} digits of 64 bits, each with a sum of its own.
 *
 * <p>A floating-point number is an integer times a power of two, but its square would need 66 such
 * digits. So its digits wrap around, which is arithmetic modulo 2^320 - 1. That still determines
 * the difference if the numbers other than zero lie in two adjacent <em>bands</em> of {@link
 * #BAND_EXPONENTS} binary exponents each, as nearly equal numbers do. Three further sums tell
 * whether they do, and in which.
 */
@Internal
public final class Moments {
    public static final int DIGITS = 5;
    public static final int BAND_EXPONENTS = 32;

    // The indexes of the sums, as in moments.cuh. NaN and the infinities add to none.

    /** Counts the numbers. */
    public static final int COUNT = 0;

    /** Counts the floating-point numbers other than zero. */
    public static final int BANDED = 1;

    /** Adds their bands. */
    public static final int BANDS = 2;

    public static final int SQUARED_BANDS = 3;

    /** The lowest digit of the numbers, with their signs. The other digits follow. */
    public static final int VALUES = 4;

    /** The lowest digit of their squares. */
    public static final int SQUARES = VALUES + DIGITS;

    private static final LogicalType DIGIT = new DecimalType(DecimalType.MAX_PRECISION, 0);

    /** A DECIMAL of so many digits fits in 64 bits. */
    private static final int SHORT_DECIMAL = 18;

    private Moments() {}

    /** What a number adds to the sum with this index. */
    public static Expr term(Expr number, int index) {
        return Exprs.call(
                Op.MOMENT, index < VALUES ? Exprs.BIGINT : DIGIT, number, Exprs.literal(index));
    }

    /** The terms that can differ from zero, in the order of their indexes. */
    public static List<Expr> terms(Expr number) {
        return IntStream.range(0, SQUARES + DIGITS)
                .filter(index -> isUsed(number.type(), index))
                .mapToObj(index -> term(number, index))
                .toList();
    }

    /**
     * The sum of a number's squared deviations from its mean, as a DOUBLE. It is NULL where there
     * is no number, or where the numbers are too far apart for two bands.
     *
     * @param sums those of the {@link #terms} of a number of this type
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

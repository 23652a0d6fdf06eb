package io.flinkgpu.core.engine.cpu;

import static io.flinkgpu.core.expr.Moments.BANDED;
import static io.flinkgpu.core.expr.Moments.BANDS;
import static io.flinkgpu.core.expr.Moments.BAND_EXPONENTS;
import static io.flinkgpu.core.expr.Moments.COUNT;
import static io.flinkgpu.core.expr.Moments.DIGITS;
import static io.flinkgpu.core.expr.Moments.SQUARED_BANDS;
import static io.flinkgpu.core.expr.Moments.SQUARES;
import static io.flinkgpu.core.expr.Moments.VALUES;

import io.flinkgpu.core.expr.Moments;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.util.List;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.types.logical.DecimalType;
import org.jspecify.annotations.Nullable;

/**
 * Computes {@code MOMENT} and {@code SQUARED_DEVIATIONS} on the host, as {@link Moments} defines
 * them. moments.cuh must give exactly the same results.
 */
final class MomentFunctions {
    private static final int BITS = DIGITS * Long.SIZE;
    private static final BigInteger MODULUS = ones(BITS);
    private static final BigInteger DIGIT_MASK = ones(Long.SIZE);
    private static final int FRACTION_BITS = 52;

    /** A double equals {@code significand * 2^(biasedExponent - EXPONENT_BIAS)}. */
    private static final int EXPONENT_BIAS = Double.MAX_EXPONENT + FRACTION_BITS;

    private MomentFunctions() {}

    private static BigInteger ones(int bits) {
        return BigInteger.ONE.shiftLeft(bits).subtract(BigInteger.ONE);
    }

    static @Nullable Object term(Object number, int index) {
        if (!(number instanceof Float || number instanceof Double)) {
            return index < VALUES
                    ? Long.valueOf(index == COUNT ? 1 : 0)
                    : digit(exact(number), 0, index);
        }
        double value = ((Number) number).doubleValue();
        if (!Double.isFinite(value)) {
            return null;
        }
        int exponent = Math.max(1, Math.getExponent(value) + Double.MAX_EXPONENT);
        long band = exponent / BAND_EXPONENTS;
        return switch (index) {
            case COUNT -> 1L;
            case BANDED -> value == 0 ? 0L : 1L;
            case BANDS -> band;
            case SQUARED_BANDS -> band * band;
            default ->
                    digit(
                            BigInteger.valueOf((long) Math.scalb(value, EXPONENT_BIAS - exponent)),
                            exponent,
                            index);
        };
    }

    private static @Nullable DecimalData digit(BigInteger significand, int exponent, int index) {
        boolean squared = index >= SQUARES;
        BigInteger all =
                squared
                        ? rotate(significand.pow(2), 2 * exponent)
                        : rotate(significand.abs(), exponent);
        BigInteger digit = all.shiftRight((index - VALUES) % DIGITS * Long.SIZE).and(DIGIT_MASK);
        return DecimalData.fromBigDecimal(
                new BigDecimal(squared || significand.signum() >= 0 ? digit : digit.negate()),
                DecimalType.MAX_PRECISION,
                0);
    }

    /** Multiplies by 2^bits modulo {@link #MODULUS}, which is a rotation of the bits. */
    private static BigInteger rotate(BigInteger residue, int bits) {
        BigInteger shifted = residue.shiftLeft(Math.floorMod(bits, BITS));
        return shifted.and(MODULUS).or(shifted.shiftRight(BITS));
    }

    static @Nullable Double squaredDeviations(List<Object> sums) {
        long count = (Long) sums.get(COUNT);
        long banded = (Long) sums.get(BANDED);
        long bands = (Long) sums.get(BANDS);
        if (count <= 0 || banded < 0) {
            return null;
        }
        // The sum of (band - lower) * (band - lower - 1) is zero only if each of its terms is.
        long lower = banded == 0 ? 0 : bands / banded;
        if ((Long) sums.get(SQUARED_BANDS) + lower * (lower + 1) * banded
                != (2 * lower + 1) * bands) {
            return null;
        }
        int lowestBit = 2 * BAND_EXPONENTS * (int) lower;
        BigInteger residue =
                rotate(
                        join(sums, SQUARES)
                                .multiply(BigInteger.valueOf(count))
                                .subtract(join(sums, VALUES).pow(2))
                                .mod(MODULUS),
                        -lowestBit);
        // The difference is negative only after a number was retracted that had never been added.
        BigInteger difference = residue.testBit(BITS - 1) ? residue.subtract(MODULUS) : residue;
        return Math.scalb(
                difference.doubleValue() / (double) count,
                banded == 0 ? 0 : lowestBit - 2 * EXPONENT_BIAS);
    }

    private static BigInteger join(List<Object> sums, int first) {
        BigInteger total = BigInteger.ZERO;
        for (int digit = 0; digit < DIGITS; digit++) {
            total = total.add(exact(sums.get(first + digit)).shiftLeft(digit * Long.SIZE));
        }
        return total;
    }

    private static BigInteger exact(Object number) {
        return number instanceof DecimalData decimal
                ? decimal.toBigDecimal().unscaledValue()
                : BigInteger.valueOf(((Number) number).longValue());
    }
}

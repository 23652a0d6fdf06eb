package io.flinkgpu.core.engine.fused;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.withinPercentage;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Moments;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.testing.TestEngine;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.math.MathContext;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.Random;
import java.util.function.Supplier;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.FloatType;
import org.apache.flink.table.types.logical.LogicalType;
import org.junit.jupiter.api.Test;

/** The {@link Moments} on the kernel and on the host, against arithmetic without rounding. */
class MomentsKernelTest {
    private static final int ROWS = 12;

    private final KernelCheck check = new KernelCheck();
    private final Random random = new Random(24);

    @Test
    void nearlyEqualFloatsOfAnyMagnitudeHaveExactDeviations() {
        // Each of these powers of two lies between two bands.
        for (int exponent = -479; exponent < 500; exponent += Moments.BAND_EXPONENTS) {
            double middle = Math.scalb(random.nextBoolean() ? 1.0 : -1.0, exponent);
            assertExact(Exprs.DOUBLE, () -> middle + random.nextInt(-9, 9) * Math.ulp(middle));
            assertExact(
                    Exprs.DOUBLE,
                    () ->
                            random.nextInt(4) == 0
                                    ? 0.0
                                    : Math.scalb(
                                            middle * random.nextDouble(-1, 1),
                                            random.nextInt(-10, 30)));
        }
        assertExact(new FloatType(), () -> 20.1f + random.nextInt(3) * 1e-5f);
        assertExact(Exprs.DOUBLE, () -> Double.MAX_VALUE);
        assertExact(Exprs.DOUBLE, () -> -Double.MIN_VALUE);
        assertExact(Exprs.DOUBLE, () -> -0.0);
    }

    @Test
    void integersAndDecimalsHaveExactDeviations() {
        assertExact(Exprs.BIGINT, () -> Long.MIN_VALUE + random.nextInt(3));
        assertExact(Exprs.BIGINT, random::nextLong);
        BigInteger largest = BigInteger.TEN.pow(38).subtract(BigInteger.ONE);
        for (int bits : List.of(3, 127)) {
            assertExact(
                    new DecimalType(38, 18),
                    () ->
                            DecimalData.fromBigDecimal(
                                    new BigDecimal(
                                            largest.subtract(new BigInteger(bits, random)), 18),
                                    38,
                                    18));
        }
    }

    @Test
    void floatsThatAreFarApartHaveNoExactDeviations() {
        assertThat(
                        deviations(
                                KernelCheck.column(
                                        Exprs.DOUBLE,
                                        ROWS,
                                        () -> random.nextBoolean() ? 1e30 : 1.0)))
                .isNull();
        assertThat(deviations(KernelCheck.column(Exprs.DOUBLE, ROWS, () -> Double.NaN))).isNull();
    }

    private void assertExact(LogicalType type, Supplier<Object> values) {
        HostTable numbers = KernelCheck.column(type, ROWS, values);
        BigDecimal sum = BigDecimal.ZERO;
        BigDecimal squares = BigDecimal.ZERO;
        for (int row = 0; row < ROWS; row++) {
            BigDecimal value = exact(numbers.column(0).get(row));
            sum = sum.add(value);
            squares = squares.add(value.pow(2));
        }
        BigDecimal count = BigDecimal.valueOf(ROWS);
        double expected =
                squares.multiply(count)
                        .subtract(sum.pow(2))
                        .divide(count, MathContext.DECIMAL128)
                        .doubleValue();
        assertThat(deviations(numbers)).isCloseTo(expected, withinPercentage(1e-13));
    }

    private static BigDecimal exact(Object value) {
        if (value instanceof DecimalData decimal) {
            return decimal.toBigDecimal();
        }
        return value instanceof Long whole
                ? BigDecimal.valueOf(whole)
                : new BigDecimal(((Number) value).doubleValue());
    }

    private Double deviations(HostTable numbers) {
        Expr number = Exprs.column(numbers.schema(), 0);
        List<Expr> terms = Moments.terms(number);
        terms.forEach(term -> check.agreesOnDevice(numbers, columns -> term));
        List<Expr> keyed = new ArrayList<>(terms);
        keyed.add(0, Exprs.literal(0));
        Engine engine = TestEngine.get();
        try (GpuTable parts = engine.evaluate(numbers, keyed);
                GpuTable sums =
                        engine.aggregate(parts, Collections.nCopies(terms.size(), Reduction.SUM))) {
            Expr deviations =
                    Moments.squaredDeviations(
                            number.type(), Exprs.columns(sums.schema()).subList(1, keyed.size()));
            check.agreesOnDevice(sums.toHost(), columns -> deviations);
            return (Double) check.evaluate(sums.toHost(), deviations).column(0).get(0);
        }
    }
}

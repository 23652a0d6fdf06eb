package io.flinkgpu.udf;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.udf.substrait.function.StandardFunction;
import io.flinkgpu.udf.substrait.function.SubstraitCall;
import io.flinkgpu.udf.substrait.function.SubstraitCasts;
import io.substrait.proto.FunctionOption;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.ZoneId;
import java.time.temporal.ChronoField;
import java.time.temporal.IsoFields;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.BinaryOperator;
import java.util.function.Function;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.types.logical.RowType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * Tests the options and edge cases of the standard functions that no producer in {@link
 * SubstraitParityTest} writes. The expected values are computed in Java.
 */
class SubstraitFunctionTest {
    private static final String FAILS = "fails";

    /**
     * Evaluates a standard function for one row. In {@code words}, {@code name=VALUE} is an option
     * and any other word is an enum argument. An argument is passed as a column, unless it is an
     * {@link Expr}.
     */
    private static String call(String name, String words, Object... arguments) {
        List<FunctionOption> options = new ArrayList<>();
        List<String> keywords = new ArrayList<>();
        for (String word : words.isEmpty() ? new String[0] : words.split(" ", -1)) {
            String[] option = word.split("=", -1);
            var unused =
                    option.length == 1
                            ? keywords.add(word)
                            : options.add(
                                    FunctionOption.newBuilder()
                                            .setName(option[0])
                                            .addPreference(option[1])
                                            .build());
        }
        StandardFunction<Expr> function =
                StandardFunction.scalars().stream()
                        .filter(each -> each.names().contains(name))
                        .findFirst()
                        .orElseThrow();
        return evaluate(
                values -> function.apply(new SubstraitCall(name, values, keywords, options, null)),
                arguments);
    }

    private static String evaluate(Function<List<Expr>, Expr> translation, Object... arguments) {
        List<Expr.Literal> given =
                Stream.of(arguments)
                        .map(
                                value ->
                                        (Expr.Literal)
                                                (value instanceof Expr literal
                                                        ? literal
                                                        : Exprs.literal(value)))
                        .toList();
        RowType schema = Schemas.of(given.stream().map(Expr::type).toList());
        Expr result =
                translation.apply(
                        IntStream.range(0, arguments.length)
                                .mapToObj(
                                        index ->
                                                arguments[index] instanceof Expr literal
                                                        ? literal
                                                        : Exprs.column(schema, index))
                                .toList());
        Engine engine = TestEngine.get();
        try (GpuTable row =
                        engine.load(
                                HostTable.of(
                                        schema,
                                        List.of(
                                                GenericRowData.of(
                                                        given.stream()
                                                                .map(Expr.Literal::internalValue)
                                                                .toArray()))));
                GpuTable value = engine.evaluate(row, List.of(result))) {
            return String.valueOf(value.toHost().column(0).get(0));
        } catch (ArithmeticException e) {
            assertThat(e).hasMessageStartingWith("Cannot compute ");
            return FAILS;
        }
    }

    private static String cast(Object value, String type, boolean lenient) {
        return evaluate(
                values ->
                        SubstraitCasts.cast(
                                values.get(0), Schemas.parse("x " + type).getTypeAt(0), lenient),
                value);
    }

    @ParameterizedTest
    @ValueSource(ints = {8, 16, 32, 64})
    void anIntegerOverflowsJustWhereItsTypeEnds(int bits) {
        Map<String, BinaryOperator<BigInteger>> functions =
                Map.of(
                        "add",
                        BigInteger::add,
                        "subtract",
                        BigInteger::subtract,
                        "multiply",
                        BigInteger::multiply,
                        "divide",
                        BigInteger::divide);
        long least = -1L << (bits - 1);
        long root = (long) Math.sqrt(-(double) least);
        Random random = new Random(bits);
        List<Long> values =
                List.of(
                        least,
                        least + 1,
                        least / 2,
                        -root - 1,
                        -1L,
                        1L,
                        2L,
                        root,
                        root + 1,
                        ~least,
                        random.nextLong() >> (64 - bits));
        Function<Long, Object> typed =
                value ->
                        switch (bits) {
                            case 8 -> (Object) value.byteValue();
                            case 16 -> (Object) value.shortValue();
                            case 32 -> (Object) value.intValue();
                            default -> (Object) value;
                        };
        functions.forEach(
                (name, oracle) ->
                        values.forEach(
                                left ->
                                        values.forEach(
                                                right -> {
                                                    BigInteger exact =
                                                            oracle.apply(
                                                                    BigInteger.valueOf(left),
                                                                    BigInteger.valueOf(right));
                                                    assertThat(
                                                                    call(
                                                                            name,
                                                                            "overflow=ERROR",
                                                                            typed.apply(left),
                                                                            typed.apply(right)))
                                                            .as("%s(%s, %s)", name, left, right)
                                                            .isEqualTo(
                                                                    exact.bitLength() < bits
                                                                            ? exact.toString()
                                                                            : FAILS);
                                                })));
        for (String name : List.of("negate", "abs")) {
            assertThat(call(name, "overflow=ERROR", typed.apply(least))).isEqualTo(FAILS);
            assertThat(call(name, "overflow=SILENT", typed.apply(least))).isEqualTo("" + least);
        }
        assertThat(
                        call(
                                "power",
                                "overflow=ERROR",
                                typed.apply(-2L),
                                Exprs.literal((byte) (bits - 1))))
                .isEqualTo("" + least);
        assertThat(
                        call(
                                "power",
                                "overflow=ERROR",
                                typed.apply(2L),
                                Exprs.literal((byte) (bits - 1))))
                .isEqualTo(FAILS);
    }

    @Test
    void eachOptionGivesWhatItSays() {
        BigDecimal huge = new BigDecimal("9".repeat(38));
        Expr noText = Exprs.nullOf(Exprs.STRING);
        assertThat(
                        List.of(
                                call("add", "overflow=ERROR", huge, huge),
                                call("divide", "", 1, 0),
                                call("divide", "on_division_by_zero=ERROR", 1.0, 0.0),
                                call("modulus", "", 1, 0),
                                call("sqrt", "on_domain_error=ERROR", -1.0),
                                call("ln", "on_log_zero=ERROR", 0.0),
                                call("round", "", (byte) 127, Exprs.literal(-1))))
                .containsOnly(FAILS);
        assertThat(
                        List.of(
                                call("add", "overflow=SILENT", huge, huge),
                                call("divide", "on_division_by_zero=NULL", 1, 0),
                                call("divide", "on_division_by_zero=NULL", 1.0, -0.0),
                                call("modulus", "on_domain_error=NULL", 1, 0),
                                call("ln", "on_domain_error=NULL", -1.0),
                                call("concat", "", "a", noText),
                                call("least", "", "a", noText),
                                call("between", "", "b", noText, "a"),
                                call("divide", "", Exprs.nullOf(Exprs.INT), 0)))
                .containsOnly("null");
        assertThat(
                        List.of(
                                call("sqrt", "", Double.NEGATIVE_INFINITY),
                                call("ln", "on_log_zero=NAN", 0.0),
                                call("round", "", Double.NaN),
                                call("sign", "", Double.NaN)))
                .containsOnly("NaN");
        assertThat(List.of(call("divide", "", 1.0, 0.0), call("ln", "", 0.0)))
                .containsExactly("Infinity", "-Infinity");
        assertThat(
                        List.of(
                                call("modulus", "", -7, 3),
                                call("modulus", "division_type=FLOOR", -7, 3),
                                call("modulus", "division_type=FLOOR", 7, -3),
                                call("modulus", "division_type=FLOOR", -6, 3)))
                .containsExactly("-1", "2", "-2", "0");
        assertThat(call("concat", "null_handling=IGNORE_NULLS", "a", noText, "b")).isEqualTo("ab");
    }

    @Test
    void theFunctionsThatNoProducerHereWrites() {
        assertThat(
                        List.of(
                                call("starts_with", "", "grün", "grü"),
                                call("ends_with", "", "grün", ""),
                                call("contains", "", "", ""),
                                call("like", "", "a%", "_!%", "!"),
                                call("like", "", "ab", "a%", Exprs.nullOf(Exprs.STRING)),
                                call("and_not", "", true, false),
                                call("between", "", 2, 2L, 2.5),
                                call("is_infinite", "", Float.NEGATIVE_INFINITY),
                                call("is_finite", "", Double.MAX_VALUE),
                                call("is_not_false", "", Exprs.nullOf(Exprs.BOOLEAN)),
                                call("gt", "", LocalDate.of(2001, 1, 2), "2001-01-01")))
                .containsOnly("true");
        assertThat(
                        List.of(
                                call("starts_with", "", "a", "ab"),
                                call("ends_with", "", "b", "ab"),
                                call("is_finite", "", Double.NaN),
                                call("equal", "", 0.1f, 0.1)))
                .containsOnly("false");
        assertThat(
                        List.of(
                                call("left", "", "grün", 3),
                                call("right", "", "grün", 2L),
                                call("substring", "", "grün", -2),
                                call("rtrim", "", " a "),
                                call("concat_ws", "", "-", "a", Exprs.nullOf(Exprs.STRING), "b"),
                                call("octet_length", "", "grün"),
                                call("greatest", "", 1, 3L, 2)))
                .containsExactly("grü", "ün", "ün", " a", "a-b", "5", "3");
        assertThat(
                        List.of(
                                call("floor", "", new BigDecimal("-0.25")),
                                call("ceil", "", new BigDecimal("9.5")),
                                call("round", "", new BigDecimal("-99.5")),
                                call("sign", "", new BigDecimal("-0.25"))))
                .containsExactly("-1", "10", "-100", "-1.00");
    }

    @Test
    void aCastNeverWrapsAround() {
        for (boolean lenient : List.of(false, true)) {
            assertThat(
                            List.of(
                                    cast(128, "TINYINT", lenient),
                                    cast(-129.0, "TINYINT", lenient),
                                    cast(0x1p63, "BIGINT", lenient),
                                    cast(Double.NaN, "INT", lenient),
                                    cast(new BigDecimal("32768.0"), "SMALLINT", lenient),
                                    cast(100, "DECIMAL(3, 1)", lenient),
                                    cast(Double.POSITIVE_INFINITY, "DECIMAL(3, 1)", lenient),
                                    cast(new BigDecimal("99.95"), "DECIMAL(3, 1)", lenient)))
                    .containsOnly(lenient ? "null" : FAILS);
        }
        assertThat(
                        List.of(
                                cast(-128L, "TINYINT", false),
                                cast(-128.9, "TINYINT", false),
                                cast(-0x1p63, "BIGINT", false),
                                cast(new BigDecimal("127.9"), "TINYINT", false),
                                cast("x", "INT", true)))
                .containsExactly("-128", "-128", "" + Long.MIN_VALUE, "127", "null");
    }

    @Test
    void timesHaveTheirPartsOnBothSidesOf1970() {
        Random random = new Random(9);
        ZoneId zone = ZoneId.of("America/New_York");
        for (int trial = 0; trial < 30; trial++) {
            Instant instant =
                    Instant.ofEpochSecond(random.nextInt() / 2, random.nextInt(1_000_000_000));
            LocalDateTime time = LocalDateTime.ofInstant(instant, zone);
            Map.<String, Object>of(
                            "ISO_YEAR",
                            time.get(IsoFields.WEEK_BASED_YEAR),
                            "ISO_WEEK ONE",
                            time.get(IsoFields.WEEK_OF_WEEK_BASED_YEAR),
                            "MONDAY_DAY_OF_WEEK ZERO",
                            time.getDayOfWeek().getValue() - 1,
                            "SUNDAY_DAY_OF_WEEK ONE",
                            time.getDayOfWeek().getValue() % 7 + 1,
                            "DAY ZERO",
                            time.getDayOfMonth() - 1,
                            "HOUR",
                            time.getHour(),
                            "MILLISECOND",
                            time.get(ChronoField.MILLI_OF_SECOND),
                            "UNIX_TIME",
                            instant.getEpochSecond())
                    .forEach(
                            (part, value) ->
                                    assertThat(
                                                    call(
                                                            "extract",
                                                            part,
                                                            instant,
                                                            Exprs.literal(zone.getId())))
                                            .as("%s of %s", part, time)
                                            .isEqualTo(value.toString()));
            assertThat(call("local_timestamp", "", instant, Exprs.literal(zone.getId())))
                    .isEqualTo(time.toString());
            assertThat(call("assume_timezone", "", time, Exprs.literal("+02:00")))
                    .isEqualTo(time.minusHours(2).toString());
            assertThat(cast(time, "TIMESTAMP(0)", false)).isEqualTo(time.withNano(0).toString());
            assertThat(cast(time, "TIME(3)", false))
                    .isEqualTo("" + time.toLocalTime().toNanoOfDay() / 1_000_000);
        }
    }
}

package io.flinkgpu.sql.parity;

import static org.assertj.core.api.Assertions.assertThat;

import java.math.BigDecimal;
import java.time.Instant;
import java.util.List;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.Test;

/** Where cuDF's own operations would differ from the JVM's. */
class JvmTrapsTest {
    private static SqlParity over(String columns, String... messages) {
        return new SqlParity(1).kafka("t", columns, 1, List.of(messages));
    }

    @Test
    void divisionByZeroFailsUnlessItIsGuarded() throws Exception {
        SqlParity parity = over("x INT", "{\"x\": 5}", "{\"x\": 0}");
        assertThat(
                        parity.agree(
                                "SELECT CASE WHEN x <> 0 THEN 10 / x END, x <> 0 AND 10 / x > 1"
                                        + " FROM t",
                                "SELECT 10 / x FROM t WHERE x > 0"))
                .containsExactlyInAnyOrder(Row.of(2, true), Row.of(null, false));
        assertThat(parity.failure("SELECT 10 / x FROM t", false))
                .hasRootCauseInstanceOf(ArithmeticException.class);
        assertThat(parity.failure("SELECT 10 / x FROM t", true))
                .rootCause()
                .isInstanceOf(ArithmeticException.class)
                .hasMessage("Division by zero in (10 / `x`).");
    }

    @Test
    void aCastThatFailsNamesTheValue() {
        SqlParity parity = over("s STRING", "{\"s\": \"12\"}", "{\"s\": \"twelve\"}");
        assertThat(parity.failure("SELECT CAST(s AS INT) FROM t", false))
                .hasRootCauseInstanceOf(NumberFormatException.class);
        assertThat(parity.failure("SELECT CAST(s AS INT) FROM t", true))
                .hasRootCauseInstanceOf(NumberFormatException.class)
                .hasStackTraceContaining("Cannot compute CAST(`s` AS INT) for the value 'twelve'");
    }

    @Test
    void decimalsRoundHalfUpAndOverflowToNull() throws Exception {
        assertThat(
                        over(
                                        "m DECIMAL(5, 3), w DECIMAL(38, 0)",
                                        "{\"m\": -12.345, \"w\": " + "9".repeat(38) + "}")
                                .agree(
                                        "SELECT CAST(m AS DECIMAL(4, 2)), CAST(m AS DECIMAL(3, 2)),"
                                                + " m * 0.5, m / 7, w * 2 FROM t"))
                .containsExactly(
                        Row.of(
                                new BigDecimal("-12.35"),
                                null,
                                new BigDecimal("-6.1725"),
                                new BigDecimal("-1.76357142857143"),
                                null));
    }

    @Test
    void floatsHaveTheJvmsDigits() throws Exception {
        assertThat(
                        over("d DOUBLE, s STRING", "{\"d\": 1.025, \"s\": \"0.3\"}")
                                .agree(
                                        "SELECT ROUND(d, 2), CAST(s AS DOUBLE), CAST(d * 1e7 AS"
                                                + " STRING), CAST(CAST(s AS DOUBLE) * 3 AS STRING),"
                                                + " CAST(CAST(d AS FLOAT) AS STRING) FROM t"))
                .containsExactly(Row.of(1.03, 0.3, "1.025E7", "0.8999999999999999", "1.025"));
    }

    @Test
    void zerosAndNanAndNullAreKeysAndAnAverageOfIntegersIsOne() throws Exception {
        String[] messages =
                Stream.of("0.0", "-0.0", "\"NaN\"", "null")
                        .flatMap(
                                key ->
                                        Stream.of(1, 2)
                                                .map(x -> "{\"d\": " + key + ", \"x\": " + x + "}"))
                        .toArray(String[]::new);
        String window =
                " FROM TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' HOUR) GROUP BY window_start,"
                        + " window_end";
        assertThat(
                        over(
                                        "d DOUBLE, x INT, ts AS TO_TIMESTAMP_LTZ(x, 0), WATERMARK"
                                                + " FOR ts AS ts - INTERVAL '1' MINUTE",
                                        messages)
                                .agree(
                                        "SELECT d, COUNT(*), AVG(x)" + window + ", d",
                                        "SELECT COUNT(DISTINCT d), MIN(d + 1), MAX(d + 1)"
                                                + window))
                .containsExactlyInAnyOrder(
                        Row.of(0.0, 2L, 1),
                        Row.of(-0.0, 2L, 1),
                        Row.of(Double.NaN, 2L, 1),
                        Row.of(null, 2L, 1));
    }

    @Test
    void regularExpressionsAreJavas() throws Exception {
        assertThat(
                        over("s STRING", "{\"s\": \"é٣ a1\\n\"}")
                                .agree(
                                        "SELECT REGEXP_EXTRACT(s, '\\d'), REGEXP_EXTRACT(s,"
                                            + " '\\w+'), REGEXP(s, '1$'), REGEXP_REPLACE(s, '(a)',"
                                            + " '$1\\'), REGEXP_COUNT(s, '\\ba') FROM t"))
                .containsExactly(Row.of("1", "a1", true, "é٣ $1\\1\n", 1));
    }

    @Test
    void textIsCountedInCodePoints() throws Exception {
        assertThat(
                        over("s STRING", "{\"s\": \"ß😀x\"}")
                                .agree(
                                        "SELECT UPPER(s), CHAR_LENGTH(s), SUBSTRING(s, 2, 1),"
                                                + " POSITION('x' IN s) FROM t"))
                .containsExactly(Row.of("SS😀X", 3, "😀", 3));
    }

    @Test
    void farTimesAreExact() throws Exception {
        assertThat(
                        over(
                                        "ts TIMESTAMP(9)",
                                        "{\"ts\": \"9999-12-31 23:59:58.999999999\"}",
                                        "{\"ts\": \"1899-12-31 23:59:59.000000001\"}")
                                .set("table.local-time-zone", "Europe/Berlin")
                                .agree(
                                        "SELECT CAST(ts + INTERVAL '1' SECOND AS STRING) FROM t",
                                        "SELECT CAST(ts AS TIMESTAMP_LTZ(9)), YEAR(ts) FROM t"))
                .containsExactlyInAnyOrder(
                        Row.of("9999-12-31 23:59:59.999999999"),
                        Row.of("1900-01-01 00:00:00.000000001"));
    }

    @Test
    void aDayInBerlinMayHave23Hours() throws Exception {
        long start = Instant.parse("2024-03-29T23:00:00Z").getEpochSecond();
        String[] hours =
                LongStream.range(0, 71)
                        .mapToObj(hour -> "{\"x\": " + (start + 3600 * hour) + "}")
                        .toArray(String[]::new);
        assertThat(
                        over(
                                        "x BIGINT, ts AS TO_TIMESTAMP_LTZ(x, 0), WATERMARK FOR ts"
                                                + " AS ts",
                                        hours)
                                .set("table.local-time-zone", "Europe/Berlin")
                                .set("gpu.batch.max-rows", "1")
                                .agree(
                                        "SELECT DAYOFMONTH(window_start), COUNT(*) FROM"
                                            + " TUMBLE(TABLE t, DESCRIPTOR(ts), INTERVAL '1' DAY)"
                                            + " GROUP BY window_start, window_end"))
                .containsExactlyInAnyOrder(Row.of(30L, 24L), Row.of(31L, 23L), Row.of(1L, 24L));
    }
}

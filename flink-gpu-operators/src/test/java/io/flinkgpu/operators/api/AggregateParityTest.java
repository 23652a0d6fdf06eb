package io.flinkgpu.operators.api;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Aggregates.sum;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.api.Expressions;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.testing.internal.RandomData;
import java.math.BigDecimal;
import java.time.Duration;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Random;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.RowType;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** Types and values of windowed aggregates against stock Flink SQL. */
class AggregateParityTest {
    private static final Map<String, Function<Expression, Aggregate>> FUNCTIONS =
            Map.of(
                    "COUNT",
                    Aggregates::count,
                    "SUM",
                    Aggregates::sum,
                    "AVG",
                    Aggregates::avg,
                    "MIN",
                    Aggregates::min,
                    "MAX",
                    Aggregates::max);

    private final Map<String, Aggregate> aggregates =
            new LinkedHashMap<>(Map.of("COUNT(*)", count()));

    private void add(List<String> functions, List<String> columns) {
        functions.forEach(
                function ->
                        columns.forEach(
                                column ->
                                        aggregates.put(
                                                function + "(`" + column + "`)",
                                                FUNCTIONS.get(function).apply(col(column)))));
    }

    private void assertAgrees(HostTable table, String... keys) throws Exception {
        StreamSqlParity parity = new StreamSqlParity(table, 3);
        String groups =
                Stream.concat(Arrays.stream(keys), Stream.of("window_start", "window_end"))
                        .collect(Collectors.joining("`, `", "`", "`"));
        StreamSqlParity.Results results =
                parity.run(
                        String.format(
                                "SELECT %s, %s FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(rowtime),"
                                    + " INTERVAL '70' SECOND, INTERVAL '5' SECOND)) GROUP BY %1$s",
                                groups, String.join(", ", aggregates.keySet())),
                        parity.stream
                                .keyBy(
                                        Arrays.stream(keys)
                                                .map(Expressions::col)
                                                .toArray(Expression[]::new))
                                .tumble(Duration.ofSeconds(70), Duration.ofSeconds(5))
                                .aggregate(aggregates.values().toArray(Aggregate[]::new)));

        assertThat(results.gpu())
                .hasSizeGreaterThan(5)
                .containsExactlyInAnyOrderElementsOf(results.stock());
    }

    @Test
    void exactTypes() throws Exception {
        add(List.of("SUM"), List.of("tiny", "small", "whole", "big", "money"));
        add(
                List.of("MIN", "MAX"),
                List.of(
                        "flag",
                        "tiny",
                        "small",
                        "whole",
                        "big",
                        "money",
                        "wide",
                        "text",
                        "birthday",
                        "clock",
                        "stamp",
                        "instant"));
        add(List.of("COUNT"), List.of("twice", "text", "nested", "list"));

        assertAgrees(new RandomData(1).table(RandomData.ALL_TYPES, 600), "tiny");
    }

    /** Alone, since beside SUM the planner reuses that, and a narrow sum then wraps around. */
    @Test
    void averages() throws Exception {
        add(List.of("AVG"), List.of("tiny", "small", "whole", "big", "money"));

        assertAgrees(new RandomData(1).table(RandomData.ALL_TYPES, 600), "flag");
    }

    /** With values whose sums are exact in any order, and that fit 38 digits. */
    @Test
    void floatingPointAndWideDecimals() throws Exception {
        RowType schema = Schemas.parse("k INT, f FLOAT, d DOUBLE, m DECIMAL(38, 4)");
        RandomData data = new RandomData(2);
        Random random = data.random();
        List<GenericRowData> rows =
                Stream.generate(
                                () ->
                                        data.oneIn(3)
                                                ? GenericRowData.of(
                                                        random.nextInt(8), null, null, null)
                                                : GenericRowData.of(
                                                        random.nextInt(6),
                                                        random.nextInt(-99, 99) / 4f,
                                                        data.oneIn(50)
                                                                ? Double.NEGATIVE_INFINITY
                                                                : random.nextInt() / 8.0,
                                                        DecimalData.fromBigDecimal(
                                                                ((DecimalData)
                                                                                data.value(
                                                                                        new DecimalType(
                                                                                                33,
                                                                                                4)))
                                                                        .toBigDecimal(),
                                                                38,
                                                                4)))
                        .limit(600)
                        .toList();
        add(List.of("SUM", "AVG", "MIN", "MAX"), List.of("f", "d", "m"));

        assertAgrees(HostTable.of(schema, rows), "k");
    }

    @ParameterizedTest
    @ValueSource(
            strings = {
                "twice",
                "single flag",
                "text",
                "blob",
                "wide birthday",
                "stamp",
                "instant clock",
                "big small"
            })
    void keysOfEachType(String keys) throws Exception {
        assertAgrees(new RandomData(3).table(RandomData.ALL_TYPES, 400), keys.split(" "));
    }

    @Test
    void aSumBeyondThirtyEightDigitsIsNull() throws Exception {
        RowType schema = Schemas.parse("m DECIMAL(38, 0)");
        RowData huge =
                GenericRowData.of(
                        DecimalData.fromBigDecimal(new BigDecimal("9".repeat(38)), 38, 0));
        StreamSqlParity parity = new StreamSqlParity(HostTable.of(schema, List.of(huge, huge)), 1);

        StreamSqlParity.Results results =
                parity.run(
                        "SELECT SUM(m) FROM TABLE(TUMBLE(TABLE t, DESCRIPTOR(rowtime), INTERVAL '1'"
                                + " DAY)) GROUP BY window_start, window_end",
                        parity.stream
                                .keyBy()
                                .tumble(Duration.ofDays(1))
                                .aggregate(sum(col("m")))
                                .select("sum_m"));

        assertThat(results.gpu()).isEqualTo(results.stock()).containsExactly(List.of("null"));
    }
}

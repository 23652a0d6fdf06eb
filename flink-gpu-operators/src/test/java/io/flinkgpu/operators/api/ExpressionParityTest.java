package io.flinkgpu.operators.api;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.core.api.Expressions.when;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.testing.internal.RandomData;
import io.flinkgpu.testing.internal.RowText;
import java.math.BigDecimal;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.BiConsumer;
import java.util.function.BiFunction;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.assertj.core.api.SoftAssertions;
import org.junit.jupiter.api.Test;

/** Types and values of expressions against stock Flink SQL. */
class ExpressionParityTest {
    private static final List<String> EXACT =
            List.of("tiny", "small", "whole", "big", "money", "wide");
    private static final List<String> NUMBERS =
            Stream.concat(EXACT.stream(), Stream.of("single", "twice")).toList();
    private static final Map<String, BiFunction<Expression, Object, Expression>> COMPARISONS =
            new TreeMap<>(
                    Map.of(
                            "=",
                            Expression::isEqual,
                            "<>",
                            Expression::isNotEqual,
                            "<",
                            Expression::isLess,
                            "<=",
                            Expression::isLessOrEqual,
                            ">",
                            Expression::isGreater,
                            ">=",
                            Expression::isGreaterOrEqual));

    /** Each column twice: {@code x} and {@code x2}. */
    private static final RowType SCHEMA =
            new RowType(
                    RandomData.ALL_TYPES.getFields().stream()
                            .flatMap(
                                    field ->
                                            Stream.of(
                                                    field,
                                                    new RowType.RowField(
                                                            field.getName() + "2",
                                                            field.getType())))
                            .toList());

    private final Map<String, Expression> expressions = new LinkedHashMap<>();

    private void assertAllAgree() throws Exception {
        HostTable table = rows();
        StreamSqlParity parity = new StreamSqlParity(table, 1);
        List<String> sql = List.copyOf(expressions.keySet());
        StreamSqlParity.Results results =
                parity.run(
                        "SELECT " + String.join(", ", sql) + " FROM t",
                        parity.stream.select(
                                sql.stream()
                                        .map(text -> expressions.get(text).as(text))
                                        .toArray(Expression[]::new)));

        assertThat(results.gpu()).hasSize(400);
        SoftAssertions.assertSoftly(
                softly ->
                        IntStream.range(0, sql.size())
                                .forEach(
                                        column ->
                                                IntStream.range(0, 400)
                                                        .filter(
                                                                row ->
                                                                        !results.gpu()
                                                                                .get(row)
                                                                                .get(column)
                                                                                .equals(
                                                                                        results.stock()
                                                                                                .get(
                                                                                                        row)
                                                                                                .get(
                                                                                                        column)))
                                                        .limit(1)
                                                        .forEach(
                                                                row ->
                                                                        softly.assertThat(
                                                                                        results.gpu()
                                                                                                .get(
                                                                                                        row)
                                                                                                .get(
                                                                                                        column))
                                                                                .as(
                                                                                        "%s where"
                                                                                            + " %s",
                                                                                        sql.get(
                                                                                                column),
                                                                                        inputs(
                                                                                                sql
                                                                                                        .get(
                                                                                                                column),
                                                                                                table
                                                                                                        .row(
                                                                                                                row)))
                                                                                .isEqualTo(
                                                                                        results.stock()
                                                                                                .get(
                                                                                                        row)
                                                                                                .get(
                                                                                                        column)))));
    }

    /** Random rows. In some, all the numbers are as near to one value as their types allow. */
    private static HostTable rows() {
        RandomData data = new RandomData(1);
        List<GenericRowData> rows = Stream.generate(() -> data.row(SCHEMA)).limit(400).toList();
        double[] values = {0.0, -0.0, 0.1, 1, 16_777_217, 0x1p53};
        for (int row = 0; row < values.length; row++) {
            for (int field = 0; field < SCHEMA.getFieldCount(); field++) {
                LogicalType type = SCHEMA.getTypeAt(field);
                rows.get(row)
                        .setField(
                                field,
                                switch (type.getTypeRoot()) {
                                    case INTEGER -> (Object) (int) values[row];
                                    case BIGINT ->
                                            (long) values[row] + (values[row] < 0x1p53 ? 0 : 1);
                                    case FLOAT -> (float) values[row];
                                    case DOUBLE -> values[row];
                                    case DECIMAL ->
                                            DecimalData.fromBigDecimal(
                                                    BigDecimal.valueOf(values[row]),
                                                    LogicalTypeChecks.getPrecision(type),
                                                    LogicalTypeChecks.getScale(type));
                                    default -> rows.get(row).getField(field);
                                });
            }
        }
        return HostTable.of(SCHEMA, rows);
    }

    private static List<String> inputs(String sql, GenericRowData row) {
        return Pattern.compile("\\W+")
                .splitAsStream(sql)
                .distinct()
                .map(SCHEMA::getFieldIndex)
                .filter(field -> field >= 0)
                .map(field -> RowText.of(row.getField(field), SCHEMA.getTypeAt(field)))
                .toList();
    }

    private static void forPairs(List<String> columns, BiConsumer<String, String> action) {
        columns.forEach(left -> columns.forEach(right -> action.accept(left, right + "2")));
    }

    @Test
    void sumsAndProducts() throws Exception {
        forPairs(
                NUMBERS,
                (left, right) -> {
                    expressions.put(left + " + " + right, col(left).plus(col(right)));
                    expressions.put(left + " - " + right, col(left).minus(col(right)));
                    expressions.put(left + " * " + right, col(left).times(col(right)));
                });
        for (String number : NUMBERS) {
            expressions.put("-" + number, col(number).negate());
            expressions.put(number + " * 0.908", col(number).times(new BigDecimal("0.908")));
            expressions.put(number + " + 3", col(number).plus(3));
        }
        assertAllAgree();
    }

    @Test
    void quotientsAndRemainders() throws Exception {
        forPairs(
                NUMBERS,
                (left, right) ->
                        expressions.put(
                                String.format(
                                        "CASE WHEN %2$s <> 0 THEN %s / %2$s END", left, right),
                                when(col(right).isNotEqual(0), col(left).dividedBy(col(right)))));
        forPairs(
                EXACT,
                (left, right) ->
                        expressions.put(
                                String.format(
                                        "CASE WHEN %2$s <> 0 THEN MOD(%s, %2$s) END", left, right),
                                when(col(right).isNotEqual(0), col(left).mod(col(right)))));
        expressions.put("twice / twice2", col("twice").dividedBy(col("twice2")));
        assertAllAgree();
    }

    @Test
    void comparisons() throws Exception {
        forPairs(
                NUMBERS,
                (left, right) ->
                        COMPARISONS.keySet().forEach(operator -> compare(left, operator, right)));
        Stream.of(
                        "flag",
                        "big",
                        "twice",
                        "wide",
                        "text",
                        "blob",
                        "birthday",
                        "clock",
                        "stamp",
                        "instant")
                .forEach(
                        column ->
                                COMPARISONS
                                        .keySet()
                                        .forEach(
                                                operator ->
                                                        compare(column, operator, column + "2")));
        expressions.put("text = 'a'", col("text").isEqual("a"));
        expressions.put("birthday > DATE '1970-01-01'", col("birthday").isGreater(LocalDate.EPOCH));
        expressions.put("clock < TIME '12:00:00'", col("clock").isLess(LocalTime.NOON));
        expressions.put(
                "stamp <= TIMESTAMP '1970-01-02 00:00:00'",
                col("stamp").isLessOrEqual(LocalDateTime.of(1970, 1, 2, 0, 0)));
        assertAllAgree();
    }

    private void compare(String left, String operator, String right) {
        expressions.put(
                String.format("`%s` %s `%s`", left, operator, right),
                COMPARISONS.get(operator).apply(col(left), col(right)));
    }

    @Test
    void logicCasesAndFields() throws Exception {
        forPairs(NUMBERS, this::choose);
        for (String column : RandomData.ALL_TYPES.getFieldNames()) {
            choose(column, column + "2");
            expressions.put("`" + column + "` IS NULL", col(column).isNull());
        }
        expressions.put("flag AND flag2", col("flag").and(col("flag2")));
        expressions.put("flag OR flag2", col("flag").or(col("flag2")));
        expressions.put("NOT flag", col("flag").not());
        expressions.put("nested.id + 1", col("nested").get("id").plus(1));
        expressions.put("t.nested.deeper.tags", col("nested").get("deeper").get("tags"));
        expressions.put(
                "CASE WHEN whole < 0 THEN 'less' WHEN whole = 0 THEN nested.name END",
                when(col("whole").isLess(0), "less")
                        .when(col("whole").isEqual(0), col("nested").get("name")));
        assertAllAgree();
    }

    private void choose(String left, String right) {
        expressions.put(
                String.format("CASE WHEN small2 > 1 THEN `%s` ELSE `%s` END", left, right),
                when(col("small2").isGreater(1), col(left)).otherwise(col(right)));
    }
}

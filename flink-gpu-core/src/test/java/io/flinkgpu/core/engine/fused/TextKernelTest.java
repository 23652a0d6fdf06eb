package io.flinkgpu.core.engine.fused;

import static io.flinkgpu.core.engine.fused.KernelCheck.call;
import static io.flinkgpu.core.engine.fused.KernelCheck.column;
import static io.flinkgpu.core.expr.Exprs.BOOLEAN;
import static io.flinkgpu.core.expr.Exprs.INT;
import static io.flinkgpu.core.expr.Exprs.STRING;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.testing.internal.RandomData;
import java.util.List;
import java.util.PrimitiveIterator;
import java.util.function.Supplier;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarBinaryType;
import org.assertj.core.data.Offset;
import org.junit.jupiter.api.Test;

class TextKernelTest {
    private static final List<String> PIECES =
            List.of(
                    "a", "a", "b", "ab", "A", "c", "1", "23", " ", "_", "%", "\\", "\n", "\r\n",
                    ".", "é", "ß", "İ", "日", "😀", "\u2028");
    private static final List<String> ATOMS =
            List.of(
                    "a",
                    "b",
                    "A",
                    "c",
                    " ",
                    "é",
                    "😀",
                    ".",
                    "\\d",
                    "\\w",
                    "\\W",
                    "\\s",
                    "[ab]",
                    "[^a]",
                    "[]a-c]",
                    "[\\w&&[^b]]",
                    "\\p{L}",
                    "\\.",
                    "\\n",
                    "\\x61");
    private static final List<String> ANCHORS =
            List.of("^", "$", "\\b", "\\B", "\\A", "\\z", "\\Z", "(?i)", "(?m)", "(?s)", "(?-i)");

    private final KernelCheck check = new KernelCheck();
    private final RandomData data = new RandomData(1);

    private String text(int most) {
        return Stream.generate(() -> data.pick(PIECES))
                .limit(data.random().nextInt(most + 1))
                .collect(Collectors.joining());
    }

    private HostTable texts(int rows, int most) {
        return column(STRING, rows, () -> data.oneIn(20) ? null : text(most));
    }

    @Test
    void stringFunctionsAgree() {
        int rows = 3000;
        Supplier<Object> number =
                () -> data.oneIn(10) ? data.value(INT) : data.random().nextInt(-6, 9);
        HostTable table =
                HostTable.zip(
                        List.of(
                                texts(rows, 8),
                                column(STRING, rows, () -> data.pick(PIECES) + text(1)),
                                column(INT, rows, number),
                                column(INT, rows, number),
                                texts(rows, 2)));
        check.agreesOnDevice(table, c -> call(Op.CHAR_LENGTH, INT, c.get(0)));
        check.agreesOnDevice(table, c -> call(Op.SUBSTRING, STRING, c.get(0), c.get(2), c.get(3)));
        check.agreesOnDevice(table, c -> call(Op.TRIM_LEFT, STRING, c.get(0), c.get(4)));
        check.agreesOnDevice(table, c -> call(Op.TRIM_RIGHT, STRING, c.get(0), c.get(4)));
        check.agreesOnDevice(table, c -> call(Op.PAD, STRING, c.get(0), 5));
        check.agreesOnDevice(
                table,
                c ->
                        call(
                                Op.CONCAT,
                                STRING,
                                c.get(0),
                                "-",
                                call(Op.UPPER, STRING, c.get(1)),
                                c.get(4)));
        check.agreesOnDevice(table, c -> call(Op.REPLACE, STRING, c.get(0), c.get(1), c.get(4)));
        check.agreesOnDevice(table, c -> call(Op.POSITION, INT, c.get(4), c.get(0), c.get(2)));
        check.agreesOnDevice(
                table, c -> call(Op.SPLIT_INDEX, STRING, c.get(0), c.get(1), c.get(2)));
        check.agrees(table, c -> call(Op.REPLACE, STRING, c.get(0), c.get(4), c.get(1)));
        check.agrees(table, c -> call(Op.SPLIT_INDEX, STRING, c.get(0), c.get(4), 1));
    }

    @Test
    void likeAgrees() {
        Supplier<Object> pattern =
                () ->
                        Stream.generate(
                                        () ->
                                                data.oneIn(2)
                                                        ? data.pick(List.of("%", "%", "_"))
                                                        : data.pick(PIECES))
                                .limit(data.random().nextInt(5))
                                .collect(Collectors.joining());
        HostTable table = HostTable.zip(List.of(texts(20_000, 4), column(STRING, 20_000, pattern)));
        check.agreesOnDevice(table, c -> call(Op.LIKE, BOOLEAN, c.get(0), c.get(1)));
        check.agreesOnDevice(table, c -> call(Op.LIKE, BOOLEAN, c.get(0), c.get(1), "\\"));
        check.agreesOnDevice(table, c -> call(Op.LIKE, BOOLEAN, c.get(0), c.get(1), "%"));
    }

    @Test
    void everyCodePointChangesCaseAsInTheJvm() {
        PrimitiveIterator.OfInt points =
                IntStream.range(0, 0x20000)
                        .filter(point -> Character.getType(point) != Character.SURROGATE)
                        .iterator();
        HostTable table =
                column(STRING, 0x20000 - 0x800, () -> "x" + Character.toString(points.nextInt()));
        check.agreesOnDevice(table, c -> call(Op.UPPER, STRING, c.get(0)));
        // A sigma's lower case depends on its place in the word.
        assertThat(check.agrees(table, c -> call(Op.LOWER, STRING, c.get(0))) * table.rowCount())
                .isCloseTo(1, Offset.offset(0.1));
    }

    @Test
    void malformedTextIsLeftToFlink() {
        HostTable bytes =
                column(new VarBinaryType(100), 2000, () -> data.value(new VarBinaryType()));
        check.agrees(bytes, c -> call(Op.TO_TEXT, STRING, c.get(0)));
        HostTable table =
                column(
                        STRING,
                        2000,
                        () -> StringData.fromBytes((byte[]) data.value(new VarBinaryType())));
        check.agrees(table, c -> call(Op.CHAR_LENGTH, INT, c.get(0)));
        check.agrees(table, c -> call(Op.REGEXP_COUNT, INT, c.get(0), "."));
    }

    @Test
    void resultsFarLargerThanTheirArgumentsFit() {
        String wide = "é".repeat(500);
        check.agreesOnDevice(
                texts(300, 30),
                c ->
                        call(
                                Op.REPLACE,
                                STRING,
                                call(Op.REPLACE, STRING, c.get(0), "a", wide),
                                "é",
                                "éé"));
    }

    private String pattern(int depth) {
        StringBuilder pattern = new StringBuilder();
        for (int left = data.random().nextInt(1, 4); left > 0; left--) {
            if (data.oneIn(7)) {
                pattern.append(data.pick(ANCHORS));
                continue;
            }
            pattern.append(
                    depth > 0 && data.oneIn(3)
                            ? data.pick(List.of("(", "(", "(?:", "(?i:")) + pattern(depth - 1) + ")"
                            : data.pick(ATOMS));
            if (data.oneIn(2)) {
                pattern.append(data.pick(List.of("*", "+", "?", "{2}", "{1,}", "{0,2}", "{1,3}")))
                        .append(data.oneIn(4) ? "?" : "");
            }
        }
        return pattern + (data.oneIn(4) ? "|" + (data.oneIn(5) ? "" : pattern(depth - 1)) : "");
    }

    @Test
    void randomRegularExpressionsAgree() {
        HostTable table = texts(60, 8);
        int compiled = 0;
        for (int round = 0; round < 600 * KernelCheck.SEEDS; round++) {
            String pattern = pattern(2);
            int group =
                    data.random().nextInt(Pattern.compile(pattern).matcher("").groupCount() + 1);
            if (RegexCompiler.compile(pattern, group).isPresent()) {
                compiled++;
                check.agrees(table, c -> call(Op.REGEXP_EXTRACT, STRING, c.get(0), pattern, group));
                check.agrees(
                        table,
                        c ->
                                call(
                                        Op.REGEXP_EXTRACT_ALL,
                                        new ArrayType(STRING),
                                        c.get(0),
                                        pattern,
                                        group));
                check.agrees(
                        table, c -> call(Op.REGEXP_REPLACE, STRING, c.get(0), pattern, "<$1>"));
                check.agrees(table, c -> call(Op.REGEXP_INSTR, INT, c.get(0), pattern));
            }
        }
        assertThat(compiled).isGreaterThan(400 * KernelCheck.SEEDS);
    }

    @Test
    void usualRegularExpressionsStayOnTheDevice() {
        HostTable table =
                column(
                        STRING,
                        200,
                        () ->
                                "https://shop.example/"
                                        + text(40)
                                        + "?q=1&channel_id="
                                        + data.random().nextInt(999)
                                        + " a@b.org 10.0.0.1");
        for (String pattern :
                List.of(
                        "(&|^)channel_id=([^&]*)",
                        "^https?://([^/]+)/.*",
                        "(?i)[a-z0-9._%+-]+@([A-Z0-9.-]+)\\.[a-z]{2,}",
                        "(?:\\d{1,3}\\.){3}(\\d+)$",
                        "(?s)/(.*?)\\?")) {
            check.agreesOnDevice(table, c -> call(Op.REGEXP_EXTRACT, STRING, c.get(0), pattern, 1));
            check.agreesOnDevice(table, c -> call(Op.REGEXP, BOOLEAN, c.get(0), pattern));
            check.agreesOnDevice(table, c -> call(Op.REGEXP_COUNT, INT, c.get(0), pattern));
            check.agreesOnDevice(
                    table,
                    c ->
                            call(
                                    Op.ELEMENT,
                                    STRING,
                                    call(
                                            Op.REGEXP_EXTRACT_ALL,
                                            new ArrayType(STRING),
                                            c.get(0),
                                            pattern,
                                            0),
                                    1));
        }
    }

    @Test
    void whatTheMatcherCannotDoIsRefusedOrDeferred() {
        assertThat(
                        List.of(
                                "(a)\\1", "a(?=b)", "(?<!a)b", "a++", "(?>a)", "(?x)a b", "\\Qa\\E",
                                "(a*)*", "[", "\\R", "\\uD83D"))
                .allSatisfy(pattern -> assertThat(RegexCompiler.compile(pattern, 0)).isEmpty());
        HostTable table = column(STRING, 2, () -> "a".repeat(25));
        assertThat(check.agrees(table, c -> call(Op.REGEXP, BOOLEAN, c.get(0), "a*a*a*a*a*a*b")))
                .isOne();
        assertThat(
                        check.agrees(
                                column(STRING, 2, () -> "ab".repeat(99)),
                                c -> call(Op.REGEXP, BOOLEAN, c.get(0), "^(ab)*$")))
                .isOne();
    }

    private String json(int depth, List<String> scalars) {
        if (depth == 0 || (depth < 3 && data.oneIn(2))) {
            return data.pick(scalars);
        }
        boolean object = !data.oneIn(3);
        return Stream.generate(
                        () ->
                                (object
                                                ? data.pick(
                                                        List.of(
                                                                "\"a\":",
                                                                "\"b\" : ",
                                                                "\"\\u0061\":",
                                                                "\"é x\":"))
                                                : " ")
                                        + json(depth - 1, scalars))
                .limit(data.random().nextInt(4))
                .collect(Collectors.joining(",", object ? "{" : "[", object ? "}\n" : "]"));
    }

    @Test
    void jsonValueAgrees() {
        List<String> usual =
                List.of(
                        "1",
                        "-20",
                        "0",
                        "1.50",
                        "0.001",
                        "true",
                        "false",
                        "null",
                        "\"x\"",
                        "\"\"",
                        "\"é\\n\\ud83d\\ude00\\\"\"",
                        "12345678901234567890123");
        List<String> odd =
                List.of(
                        "-0",
                        "-0.0",
                        "0.0",
                        "1e2",
                        "1E-2",
                        "0.0000001",
                        "0.000001",
                        "0.000000",
                        "0.0000000",
                        "3000000000",
                        "01",
                        "\"\t\"",
                        "\"\\ud83d\"",
                        "NaN",
                        "'x'",
                        "1,",
                        "\"1\"",
                        "1}",
                        "2.5");
        HostTable ordinary = column(STRING, 400, () -> json(3, usual));
        HostTable unusual =
                column(
                        STRING,
                        1500,
                        () -> json(data.oneIn(20) ? 0 : 3, data.oneIn(2) ? odd : usual));
        for (String path :
                List.of(
                        "$.a",
                        "lax $.a.b",
                        "strict $[0]",
                        "lax $.b[1]",
                        "$['é x']",
                        "$[\"a\"][0].a",
                        "$")) {
            check.agreesOnDevice(ordinary, c -> call(Op.JSON_VALUE, STRING, c.get(0), path));
            for (LogicalType type : List.of(STRING, INT, BOOLEAN, Exprs.DOUBLE)) {
                check.agrees(unusual, c -> call(Op.JSON_VALUE, type, c.get(0), path));
            }
        }
    }

    @Test
    void partsOfNestedValuesAgree() {
        RowType schema =
                Schemas.parse(
                        "list ARRAY<ROW<x DOUBLE, s STRING, ys ARRAY<INT>>>, by_text MAP<STRING,"
                                + " ARRAY<STRING>>, by_number MAP<INT, STRING>, i INT, s STRING");
        HostTable table = data.table(schema, 1000);
        LogicalType element = schema.getTypeAt(0).getChildren().get(0);
        LogicalType strings = new ArrayType(STRING);
        check.agreesOnDevice(table, c -> call(Op.ELEMENT, element, c.get(0), c.get(3)));
        for (int field = 0; field < 3; field++) {
            int index = field;
            check.agreesOnDevice(
                    table, c -> Exprs.field(call(Op.ELEMENT, element, c.get(0), c.get(3)), index));
        }
        check.agreesOnDevice(
                table,
                c ->
                        call(
                                Op.ELEMENT,
                                INT,
                                Exprs.field(call(Op.ELEMENT, element, c.get(0), 1), 2),
                                2));
        check.agreesOnDevice(table, c -> call(Op.MAP_VALUE, STRING, c.get(2), c.get(3)));
        check.agreesOnDevice(table, c -> call(Op.CARDINALITY, INT, c.get(2)));
        java.util.function.Function<List<Expr>, Expr> either =
                c ->
                        new Expr.Case(
                                Exprs.isNull(c.get(3)),
                                call(Op.REGEXP_EXTRACT_ALL, strings, c.get(4), "\\w", 0),
                                call(Op.MAP_VALUE, strings, c.get(1), c.get(4)));
        check.agreesOnDevice(table, either);
        check.agreesOnDevice(table, c -> call(Op.ELEMENT, STRING, either.apply(c), 1));
        check.agreesOnDevice(table, c -> call(Op.CARDINALITY, INT, either.apply(c)));
    }
}

package io.flinkgpu.udf;

import static io.flinkgpu.udf.PlanText.FP64;
import static io.flinkgpu.udf.PlanText.I64;
import static io.flinkgpu.udf.PlanText.STRING;
import static io.flinkgpu.udf.PlanText.TABLE;
import static io.flinkgpu.udf.PlanText.aggregate;
import static io.flinkgpu.udf.PlanText.call;
import static io.flinkgpu.udf.PlanText.column;
import static io.flinkgpu.udf.PlanText.filter;
import static io.flinkgpu.udf.PlanText.input;
import static io.flinkgpu.udf.PlanText.literal;
import static io.flinkgpu.udf.PlanText.plan;
import static io.flinkgpu.udf.PlanText.project;
import static io.flinkgpu.udf.PlanText.read;
import static io.flinkgpu.udf.PlanText.select;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RunningJob;
import io.flinkgpu.testing.internal.TestPython;
import io.flinkgpu.testing.internal.Toolchain;
import io.substrait.proto.SimpleExtensionURN;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Base64;
import java.util.HexFormat;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.runtime.typeutils.ExternalTypeInfo;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.Row;
import org.apache.flink.util.function.FunctionUtils;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** What a plan does on a stream: its table, its windows, and its own functions. */
class SubstraitStreamTest {
    private static final String N = column(1);

    @TempDir Path folder;

    private final Jobs jobs = new Jobs(1);

    @Test
    void aTableBindsByNameToAStreamWithOtherColumnsAndNarrowerTypes() throws Exception {
        DataType type =
                DataTypes.of(
                        Schemas.parse(
                                "other INT, n INT, r ROW<y VARCHAR(3), unread INT, x ARRAY<ROW<v"
                                        + " SMALLINT>>>, m MAP<STRING, INT>"));
        Row nested = Row.of("abc", 0, new Row[] {Row.of((short) 4), null, Row.of((short) 5)});
        GpuStream stream =
                GpuStream.fromDataStream(
                        jobs.env.fromData(
                                List.of(
                                        Row.of(0, 1, nested, Map.of("a", 7)),
                                        Row.of(0, null, null, null)),
                                ExternalTypeInfo.of(type)),
                        type);
        String table =
                read(
                        "'R', 'X', 'V', 'Y', 'N', 'M'",
                        "{'struct': {'types': [{'list': {'type': {'struct': {'types': ["
                                + I64
                                + "]}}}}, "
                                + STRING
                                + "]}}",
                        I64,
                        "{'map': {'key': " + STRING + ", 'value': " + I64 + "}}");
        String last =
                "{'selection': {'directReference': {'structField': {'child': {'structField':"
                        + " {'child': {'listElement': {'offset': -1, 'child': {'structField':"
                        + " {}}}}}}}}}}";
        String value =
                "{'selection': {'directReference': {'structField': {'field': 2, 'child': {'mapKey':"
                        + " {'mapKey': {'string': 'a'}}}}}}}";
        String made =
                "{'nested': {'struct': {'fields': [" + N + ", " + literal("string", "z") + "]}}}";
        GpuStream result =
                SubstraitPlan.parse(
                                plan(
                                        project(table, 3, column(0), last, value, made),
                                        "row",
                                        "list",
                                        "item",
                                        "text",
                                        "last",
                                        "value",
                                        "made",
                                        "p",
                                        "q"))
                        .applyTo(Map.of("T", stream, "unread", input(jobs, 1L)));

        assertThat(result.schema())
                .isEqualTo(
                        Schemas.parse(
                                "`row` ROW<list ARRAY<ROW<item BIGINT>>, text STRING>, `last`"
                                        + " BIGINT, `value` BIGINT, made ROW<p BIGINT, q STRING>"));
        assertThat(jobs.run(result))
                .containsExactly(
                        "+I[+I[[+I[4], null, +I[5]], abc], 5, 7, +I[1, z]]",
                        "+I[null, null, null, +I[null, z]]");
    }

    @Test
    void eachHoppingWindowIsATableAlsoForASecondAggregate() throws Exception {
        GpuStream timed =
                GpuStream.fromDataStream(
                        jobs.env
                                .fromSequence(1, 5)
                                .map(
                                        n -> Row.of(n % 2 == 0 ? "even" : "odd", n),
                                        Types.ROW_NAMED(
                                                new String[] {"k", "n"}, Types.STRING, Types.LONG))
                                .assignTimestampsAndWatermarks(
                                        WatermarkStrategy.<Row>forMonotonousTimestamps()
                                                .withTimestampAssigner(
                                                        (row, before) ->
                                                                row.<Long>getFieldAs(1) * 1000)));
        String sums =
                filter(
                        aggregate(TABLE, column(0), call("sum", I64, N)),
                        call("gt", "{'bool': {}}", N, literal("i64", 1)));
        GpuStream result =
                timed.apply(
                        SubstraitPlan.parse(
                                        plan(
                                                aggregate(
                                                        sums,
                                                        "",
                                                        call("count", I64),
                                                        call("avg", FP64, N)),
                                                "groups",
                                                "window_end"))
                                .withUid("sums")
                                .withWindow(
                                        keyed ->
                                                keyed.hop(
                                                        Duration.ofSeconds(4),
                                                        Duration.ofSeconds(2))));
        Collected rows = Collected.from(result.toDataStream());

        assertThat(result.schema().getFieldNames())
                .containsExactly("groups", "window_end", "window_start", "window_end0");
        assertThat(jobs.env.getStreamGraph(false).getStreamNodes())
                .extracting(node -> node.getTransformationUID())
                .contains("sums", "sums-2");
        RunningJob.run(jobs.env);
        assertThat(rows.rows())
                .containsExactlyInAnyOrder(
                        "+I[2, 3.0, 1970-01-01T00:00, 1970-01-01T00:00:04]",
                        "+I[2, 7.0, 1970-01-01T00:00:02, 1970-01-01T00:00:06]",
                        "+I[2, 4.5, 1970-01-01T00:00:04, 1970-01-01T00:00:08]");
    }

    @Test
    void theAggregatesThatNoProducerHereWrites() throws Exception {
        String bool = "{'bool': {}}";
        String large = call("gt", bool, N, literal("i64", 2));
        String unless =
                "{'switchExpression': {'match': "
                        + column(0)
                        + ", 'ifs': [{'if': {'string': 'none'}, 'then': "
                        + N
                        + "}]}}";
        String plan =
                plan(
                        aggregate(
                                TABLE,
                                "",
                                call("variance", FP64, N, "distribution=POPULATION"),
                                call("std_dev", FP64, "SAMPLE", N),
                                call("bool_and", bool, large),
                                call("bool_or", bool, large),
                                call("approx_count_distinct", I64, column(0)),
                                call("any_value", STRING, column(0)),
                                call("sum0", I64, unless),
                                call("sum", I64, unless)),
                        "a",
                        "b",
                        "c",
                        "d",
                        "e",
                        "f",
                        "g",
                        "h");
        assertThat(
                        jobs.run(
                                input(jobs, 1L, null, 1L, 1L, 5L)
                                        .apply(
                                                SubstraitPlan.parse(plan)
                                                        .withWindow(
                                                                keyed ->
                                                                        keyed.tumble(
                                                                                Duration.ofDays(
                                                                                        1))))))
                .containsExactly(
                        "+I[3.0, 2.0, false, true, 1, odd, 0, null, 1970-01-01T00:00,"
                                + " 1970-01-02T00:00]");
    }

    @Test
    void aReadFiltersAndProjectsAndMayBeReferredTo() throws Exception {
        String table =
                TABLE.replace(
                        "'namedTable'",
                        "'filter': "
                                + call("lt", "{'bool': {}}", N, literal("i8", 3))
                                + ", 'projection': {'select': {'structItems': [{'field': 1}]}},"
                                + " 'namedTable'");
        String plan =
                plan(table)
                        .replace(
                                "{\"root\": {\"input\":",
                                "{\"root\": {\"input\": {\"reference\": {\"subtreeOrdinal\": 1}},"
                                        + " \"names\": [\"x\"]}}, {\"rel\":")
                        .replace(", \"names\": []}}", "}");
        assertThat(jobs.run(input(jobs, 1L, 2L, 3L).apply(SubstraitPlan.parse(plan))))
                .containsExactly("+I[1]", "+I[2]");
    }

    @Test
    void ibissQuotientOfIntegersHasItsFractionAndADeepExpressionRuns() throws Exception {
        String plan =
                plan(
                        project(
                                TABLE,
                                2,
                                call("divide", FP64, N, literal("i8", 2)),
                                SubstraitRefusalTest.negated(125)),
                        "x",
                        "y");
        assertThat(jobs.run(input(jobs, 3L, null).apply(SubstraitPlan.parse(plan))))
                .containsExactly("+I[1.5, -3]", "+I[null, null]");
    }

    @Test
    void anOverflowFailsTheJobIfThePlanSaysSo() {
        GpuStream sums =
                input(jobs, 1L, Long.MAX_VALUE)
                        .apply(
                                SubstraitPlan.parse(
                                        select(call("add", I64, N, N, "overflow=SATURATE,ERROR"))));
        assertThatThrownBy(() -> jobs.run(sums))
                .hasStackTraceContaining(
                        "Cannot compute add(`n`, `n`): it overflows BIGINT. The arguments are"
                                + " [9223372036854775807, 9223372036854775807].");
    }

    @Test
    void jsonReadsAsEditorsAndProducersWriteIt() {
        String json = select(call("negate", I64, N));
        String underscores =
                Pattern.compile("[A-Z](?=[a-z])")
                        .matcher(json)
                        .replaceAll(capital -> "_" + capital.group().toLowerCase(Locale.ROOT));
        String hinted =
                json.replace(
                        "\"relations\"",
                        "\"advancedExtensions\": {\"optimization\": [{\"@type\": \"x/y.Hint\","
                                + " \"z\": 1}]}, \"relations\"");
        for (byte[] plan :
                List.of(
                        underscores.getBytes(UTF_8),
                        hinted.getBytes(UTF_8),
                        ("\uFEFF\r\n " + json.replace("\n", "\r\n")).getBytes(UTF_8),
                        json.getBytes(StandardCharsets.UTF_16),
                        ("\uFEFF" + json).getBytes(StandardCharsets.UTF_16LE))) {
            assertThat(input(jobs, 1L).apply(SubstraitPlan.parse(plan)).schema())
                    .isEqualTo(Schemas.parse("x BIGINT"));
        }
    }

    @Test
    void aBinaryPlanMayBeginAsJsonDoes() {
        // Field 1 of 123 bytes, as a URI of this length makes it, is a line feed and a brace.
        ByteString uri =
                SimpleExtensionURN.newBuilder().setUrn("x".repeat(121)).build().toByteString();
        ByteString plan =
                ByteString.copyFromUtf8("\n{")
                        .concat(uri)
                        .concat(
                                ByteString.copyFrom(
                                        Isthmus.plan(
                                                "CREATE TABLE t (n BIGINT)", "SELECT n FROM t")));
        assertThat(SubstraitPlan.parse(plan.toByteArray()).inputSchema())
                .isEqualTo(Schemas.parse("N BIGINT"));
    }

    /**
     * Has Python embed these functions into each plan in turn, with one more for {@code step} each
     * time.
     */
    private List<byte[]> embed(String functions, byte[]... plans) throws IOException {
        List<String> arguments = new ArrayList<>(List.of(TestPython.file("embed.py"), functions));
        for (byte[] plan : plans) {
            arguments.add(Files.write(folder.resolve("plan" + arguments.size()), plan).toString());
        }
        Toolchain.Result result = TestPython.run(arguments.toArray(String[]::new));
        assertThat(result.status()).as(result.output()).isZero();
        return arguments.stream()
                .skip(2)
                .map(Path::of)
                .map(FunctionUtils.uncheckedFunction(Files::readAllBytes))
                .toList();
    }

    @Test
    void twoPlansWithDifferentFunctionsOfOneNameRunInOneJob() throws Exception {
        List<byte[]> plans =
                embed(
                        "shift,spread,negate",
                        Isthmus.plan(
                                "CREATE TABLE t (n BIGINT)",
                                "SELECT shift(n) FROM t WHERE shift(n) > 2"),
                        plan(
                                        project(
                                                TABLE,
                                                2,
                                                call("own.shift", I64, column(1)),
                                                call("negate", I64, N),
                                                call("own.negate", I64, N)),
                                        "x",
                                        "y",
                                        "z")
                                .getBytes(UTF_8),
                        plan(
                                        aggregate(
                                                TABLE,
                                                column(0),
                                                call("own.spread", I64, call("own.shift", I64, N)),
                                                call("max", I64, N)),
                                        "k",
                                        "spread",
                                        "most")
                                .getBytes(UTF_8));
        GpuStream input = input(jobs, 1L, 2L, 5L);
        List<Collected> results =
                plans.stream()
                        .map(
                                plan ->
                                        SubstraitPlan.parse(plan)
                                                .allowEmbeddedCode()
                                                .withWindow(
                                                        keyed -> keyed.tumble(Duration.ofDays(1))))
                        .map(plan -> Collected.from(input.apply(plan).toDataStream()))
                        .toList();
        TestPython.assertUsedEngineMemory(RunningJob.run(jobs.env));

        assertThat(results.get(0).rows()).containsExactly("+I[3]", "+I[6]");
        assertThat(results.get(1).rows())
                .containsExactly("+I[3, -1, 0]", "+I[4, -2, 0]", "+I[7, -5, 0]");
        assertThat(results.get(2).rows())
                .containsExactlyInAnyOrder(
                        "+I[odd, 4, 5, 1970-01-01T00:00, 1970-01-02T00:00]",
                        "+I[even, 0, 2, 1970-01-01T00:00, 1970-01-02T00:00]");
        // They are those plans' alone.
        assertThatThrownBy(
                        () ->
                                input.apply(
                                        SubstraitPlan.parse(select(call("own.shift", I64, N)))
                                                .allowEmbeddedCode()))
                .hasMessageContaining("`shift` of urn:example:own is not among");
    }

    @Test
    void embeddedCodeRunsOnlyIfTheCallerAllowsIt() throws Exception {
        Path trace = folder.resolve("trace");
        // A pickle that calls os.mkdir as it is loaded.
        byte[] pickle = ("cos\nmkdir\n(V" + trace + "\ntR.").getBytes(UTF_8);
        String functions =
                String.format(
                        "{'@type': 'type.googleapis.com/flinkgpu.v1.PythonFunctions', 'functions':"
                                + " [{'name': '../f', 'inputs': 'n BIGINT', 'returns': 'BIGINT',"
                                + " 'pickle': '%s', 'sha256': '%s'}]}",
                        Base64.getEncoder().encodeToString(pickle),
                        HexFormat.of()
                                .formatHex(MessageDigest.getInstance("SHA-256").digest(pickle)));
        SubstraitPlan plan =
                SubstraitPlan.parse(
                        select(N)
                                .replace(
                                        "\"relations\"",
                                        ("'advancedExtensions': {'enhancement': "
                                                        + functions
                                                        + "}, 'relations'")
                                                .replace('\'', '"')));

        assertThatThrownBy(() -> input(jobs, 1L).apply(plan))
                .hasMessageContainingAll("Python functions [../f]", "allowEmbeddedCode()");
        assertThat(trace).doesNotExist();
        TestPython.executable();
        assertThatThrownBy(() -> input(jobs, 1L).apply(plan.allowEmbeddedCode()))
                .hasMessageContaining(
                        "does not hold a scalar or an aggregate function ../f(n BIGINT)");
        assertThat(trace).exists();
    }

    @Test
    void aCallThatDoesNotFitItsFunctionOrDamagedCodeIsRefused() throws Exception {
        List<byte[]> plans =
                embed(
                        "shift,spread",
                        Stream.of(
                                        call("own.shift", STRING, N),
                                        call("own.shift", I64, column(0)),
                                        call("own.spread", I64, N),
                                        N)
                                .map(call -> select(call).getBytes(UTF_8))
                                .toArray(byte[][]::new));
        System.arraycopy(
                "AAAAAAAA".getBytes(UTF_8),
                0,
                plans.get(3),
                new String(plans.get(3), UTF_8).indexOf("\"pickle\"") + 200,
                8);
        List<String> messages =
                List.of(
                        "declares STRING for shift(`n`), but the embedded function returns BIGINT",
                        "needs BIGINT for `n`, but `k` is STRING",
                        "spread is of the kind aggregate",
                        "embedded function spread is damaged");
        for (int index = 0; index < plans.size(); index++) {
            byte[] plan = plans.get(index);
            assertThatThrownBy(
                            () ->
                                    input(jobs, 1L)
                                            .apply(SubstraitPlan.parse(plan).allowEmbeddedCode()))
                    .isInstanceOf(ValidationException.class)
                    .hasMessageContaining(messages.get(index));
        }
    }
}

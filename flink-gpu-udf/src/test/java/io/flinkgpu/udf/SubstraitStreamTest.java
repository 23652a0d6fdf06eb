package io.flinkgpu.udf;

import static io.flinkgpu.udf.JsonPlans.FP64;
import static io.flinkgpu.udf.JsonPlans.I64;
import static io.flinkgpu.udf.JsonPlans.STRING;
import static io.flinkgpu.udf.JsonPlans.TABLE;
import static io.flinkgpu.udf.JsonPlans.aggregate;
import static io.flinkgpu.udf.JsonPlans.call;
import static io.flinkgpu.udf.JsonPlans.column;
import static io.flinkgpu.udf.JsonPlans.filter;
import static io.flinkgpu.udf.JsonPlans.input;
import static io.flinkgpu.udf.JsonPlans.literal;
import static io.flinkgpu.udf.JsonPlans.plan;
import static io.flinkgpu.udf.JsonPlans.project;
import static io.flinkgpu.udf.JsonPlans.read;
import static io.flinkgpu.udf.JsonPlans.select;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import com.google.protobuf.ByteString;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RunningJob;
import io.substrait.proto.SimpleExtensionURN;
import java.nio.charset.StandardCharsets;
import java.time.Duration;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.regex.Pattern;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.runtime.typeutils.ExternalTypeInfo;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.Test;

/** Tests how a plan binds its table to a stream, and how it aggregates over windows. */
class SubstraitStreamTest {
    private static final String N = column(1);

    private final UdfTestJob jobs = new UdfTestJob(1);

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
    void aSum0ThatOverflowsIsNullAndAVarianceKeepsItsDigits() throws Exception {
        String decimal = "{'decimal': {'precision': 38, 'scale': 19}}";
        String wide = "{'cast': {'type': " + decimal + ", 'input': " + N + "}}";
        String plan =
                plan(
                        aggregate(
                                TABLE,
                                "",
                                call("sum0", decimal, wide),
                                call("std_dev", FP64, "POPULATION", N)),
                        "a",
                        "b");
        GpuStream results =
                input(jobs, Long.MAX_VALUE, Long.MAX_VALUE - 6)
                        .apply(
                                SubstraitPlan.parse(plan)
                                        .withWindow(keyed -> keyed.tumble(Duration.ofDays(1))));
        assertThat(jobs.run(results))
                .containsExactly("+I[null, 3.0, 1970-01-01T00:00, 1970-01-02T00:00]");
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
        // A URI of this length makes field 1 take 123 bytes, so the plan begins with a line feed
        // and a brace.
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
}

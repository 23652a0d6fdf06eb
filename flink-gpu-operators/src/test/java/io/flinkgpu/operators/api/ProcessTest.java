package io.flinkgpu.operators.api;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.core.api.Expressions.lit;
import static io.flinkgpu.core.api.Expressions.when;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Aggregates.sum;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.function.LosslessCasts;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.Feed;
import io.flinkgpu.testing.internal.RunningJob;
import java.math.BigDecimal;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.Arguments;
import org.junit.jupiter.params.provider.CsvSource;
import org.junit.jupiter.params.provider.MethodSource;

/** Keyed functions with table state. */
class ProcessTest {
    private static final String COLUMNS = "key STRING, n BIGINT";
    private static final TypeInformation<Row> EVENTS =
            Types.ROW_NAMED(new String[] {"key", "n"}, Types.STRING, Types.INT);
    private static final TableStateDescriptor STATE = TableStateDescriptor.of("seen", COLUMNS);

    /** Emits the sum of what each key has kept. */
    private static final KeyedGpuFunction SUM_OF_KEPT =
            (batch, state) -> {
                state.append(batch);
                return state.get().aggregate(sum(col("n")).as("n"));
            };

    private static StreamExecutionEnvironment environment(int batchRows) {
        return LocalFlink.shared()
                .environment(
                        1,
                        new Configuration()
                                .set(GpuOptions.BATCH_MAX_ROWS, batchRows)
                                .set(GpuOptions.BATCH_LINGER, Duration.ofHours(1)));
    }

    /** Runs events such as {@code a@12 watermark@15}. An event's {@code n} is its time. */
    private static List<String> run(int batchRows, String script, UnaryOperator<GpuStream> job)
            throws Exception {
        StreamExecutionEnvironment env = environment(batchRows);
        Feed<Row> feed = new Feed<>(env, EVENTS, 1);
        Collected results =
                Collected.from(job.apply(GpuStream.fromDataStream(feed.stream())).toDataStream());
        Stream.of(script.split(" ")).forEach(event -> send(feed, event));
        feed.end();
        RunningJob.run(env);
        return results.events().stream()
                .filter(event -> !event.equals("watermark@" + Long.MAX_VALUE))
                .toList();
    }

    private static void send(Feed<Row> feed, String event) {
        String[] parts = event.split("@", 2);
        int time = Integer.parseInt(parts[1]);
        if (parts[0].equals("watermark")) {
            feed.watermark(time);
        } else {
            feed.send(
                    Stream.of(Row.of(parts[0].equals("null") ? null : parts[0], time)),
                    row -> time);
        }
    }

    private static List<String> process(
            int batchRows, String script, TableStateDescriptor state, KeyedGpuFunction function)
            throws Exception {
        return run(
                batchRows, script, events -> events.keyBy("key").process(state, COLUMNS, function));
    }

    @Test
    void aFunctionSeesTheStateOfItsBatchsKeysAlone() throws Exception {
        assertThat(process(1, "a@1 b@2 null@3 a@4 null@5", STATE, SUM_OF_KEPT))
                .containsExactly(
                        "+I[a, 1]@1", "+I[b, 2]@2", "+I[null, 3]@3", "+I[a, 5]@4", "+I[null, 8]@5");
    }

    @Test
    void updateReplacesAndClearRemoves() throws Exception {
        KeyedGpuFunction previous =
                (batch, state) -> {
                    GpuBatch before = state.get();
                    if (batch.filter(col("n").isEqual(4)).rowCount() > 0) {
                        state.clear();
                    } else {
                        state.update(batch);
                    }
                    return before;
                };

        assertThat(process(1, "a@1 b@2 a@3 a@4 a@5 b@6", STATE, previous))
                .as("a row from state is not emitted late")
                .containsExactly("+I[a, 1]@3", "+I[a, 3]@4", "+I[b, 2]@6");
    }

    @Test
    void aWatermarkWaitsWithTheRowsBeforeIt() throws Exception {
        assertThat(process(3, "a@1 watermark@1 a@2 a@3 a@4", STATE, SUM_OF_KEPT))
                .containsExactly("+I[a, 6]@3", "watermark@1", "+I[a, 10]@4");
    }

    @Test
    void rowsExpireWithTheWatermark() throws Exception {
        TableStateDescriptor state = STATE.withEventTimeRetention(Duration.ofMillis(10));

        assertThat(
                        process(
                                1,
                                "a@1 a@2 watermark@10 a@20 watermark@11 a@100 watermark@30 a@1000",
                                state,
                                SUM_OF_KEPT))
                .filteredOn(event -> event.startsWith("+I"))
                .containsExactly(
                        "+I[a, 1]@1",
                        "+I[a, 3]@2",
                        "+I[a, 23]@20",
                        "+I[a, 122]@100",
                        "+I[a, 1100]@1000");
    }

    @Test
    void rowsExpireWithTheClock() throws Exception {
        Duration brief = Duration.ofMillis(50);
        StreamExecutionEnvironment env = environment(1);
        Feed<Row> feed = new Feed<>(env, EVENTS, 1);
        KeyedGpuStream keyed = GpuStream.fromDataStream(feed.stream()).keyBy("key");
        Collected forgetful =
                Collected.from(
                        keyed.process(STATE.withTimeToLive(brief), COLUMNS, SUM_OF_KEPT)
                                .toDataStream());
        Collected lasting =
                Collected.from(
                        keyed.process(
                                        STATE.withTimeToLive(Duration.ofDays(1)),
                                        COLUMNS,
                                        SUM_OF_KEPT)
                                .toDataStream());

        try (RunningJob job = new RunningJob(env)) {
            send(feed, "a@1");
            job.await("the first row is in state", () -> forgetful.rows().size() == 1);
            Thread.sleep(2 * brief.toMillis());
            send(feed, "a@2");
            feed.end();
            job.awaitEnd();
        }

        assertThat(forgetful.rows()).containsExactly("+I[a, 1]", "+I[a, 2]");
        assertThat(lasting.rows()).containsExactly("+I[a, 1]", "+I[a, 3]");
    }

    @Test
    void rowsGoToJavaAndBackInOrder() throws Exception {
        KeyedGpuFunction history =
                (batch, state) -> {
                    String text =
                            state.get().toRows().stream()
                                    .map(row -> row.<String>getFieldAs("text"))
                                    .findAny()
                                    .orElse("");
                    Row next = Row.withNames();
                    next.setField(
                            "text",
                            text + batch.toRows().stream().map(row -> row.getField("n")).toList());
                    GpuBatch rows = batch.fromRows("text STRING", List.of(next));
                    state.update(rows);
                    return rows;
                };

        assertThat(
                        run(
                                2,
                                "a@2 b@1 c@3",
                                events ->
                                        events.keyBy()
                                                .process(
                                                        TableStateDescriptor.of(
                                                                "all", "text STRING"),
                                                        "text STRING",
                                                        history)))
                .containsExactly("+I[[2, 1]]@2", "+I[[2, 1][3]]@3");
    }

    @Test
    void rowsTakeTheirEventTimeThroughJava() throws Exception {
        KeyedGpuFunction roundTrip =
                (batch, state) ->
                        batch.fromRows(
                                        "time BIGINT, n INT, key STRING",
                                        batch.eventTimeAs("time").toRows())
                                .withEventTime(col("time").plus(10));

        assertThat(process(3, "a@1 a@3 a@2", STATE, roundTrip))
                .containsExactly("+I[a, 1]@11", "+I[a, 3]@13", "+I[a, 2]@12");
    }

    @ParameterizedTest
    @CsvSource(
            delimiter = '|',
            textBlock =
                    """
                    INT | BIGINT | true
                    BIGINT | INT | false
                    INT | DOUBLE | true
                    BIGINT | DOUBLE | false
                    FLOAT | DOUBLE | true
                    DOUBLE | FLOAT | false
                    BIGINT | DECIMAL(38, 2) | true
                    DECIMAL(10, 0) | INT | false
                    DECIMAL(12, 2) | DECIMAL(38, 2) | true
                    DECIMAL(38, 18) | DECIMAL(38, 2) | false
                    DECIMAL(38, 2) | DECIMAL(38, 18) | false
                    TIMESTAMP(3) | TIMESTAMP(9) | true
                    TIMESTAMP(9) | TIMESTAMP(3) | false
                    TIMESTAMP(3) | TIMESTAMP_LTZ(3) | false
                    STRING | VARCHAR(10) | true
                    STRING | BYTES | false
                    """)
    void aColumnWidensOnlyWithoutLoss(String from, String to, boolean fits) {
        RowType types = Schemas.parse("a " + from + ", b " + to);

        assertThat(LosslessCasts.isLossless(types.getTypeAt(0), types.getTypeAt(1)))
                .isEqualTo(fits);
    }

    @Test
    void keysOfAnyTypeFindTheirStateAndAFunctionFeedsAWindow() throws Exception {
        String columns = "sign DOUBLE, at TIMESTAMP_LTZ(9), n DECIMAL(38, 0)";
        KeyedGpuFunction totals =
                (batch, state) -> {
                    GpuBatch sums = batch.union(state.get()).aggregate(sum(col("n")).as("n"));
                    state.update(sums);
                    return sums;
                };

        assertThat(
                        run(
                                1,
                                "a@1 b@2 a@3 b@14",
                                events ->
                                        events.select(
                                                        when(col("key").isEqual("a"), 0.0)
                                                                .otherwise(-0.0)
                                                                .as("sign"),
                                                        lit(Instant.ofEpochSecond(1, 1)).as("at"),
                                                        col("n"))
                                                .keyBy("sign", "at")
                                                .process(
                                                        TableStateDescriptor.of("totals", columns),
                                                        columns,
                                                        totals)
                                                .keyBy()
                                                .tumble(Duration.ofMillis(10))
                                                .aggregate(sum(col("n")))
                                                .select("sum_n")))
                .containsExactly("+I[7]@9", "+I[16]@19");
    }

    static Stream<Arguments> mistakes() {
        KeyedGpuFunction stranger =
                (batch, state) -> {
                    state.append(batch.select(lit("other").as("key"), col("n")));
                    return null;
                };
        KeyedGpuFunction narrowing =
                (batch, state) -> {
                    state.update(batch.select(col("key"), col("n").times(0.5).as("n")));
                    return null;
                };
        List<GpuBatch> kept = new ArrayList<>();
        KeyedGpuFunction keeping =
                (batch, state) -> {
                    kept.add(batch);
                    return kept.get(0);
                };
        return Stream.of(
                Arguments.of(
                        stranger,
                        "Table state `seen` takes only rows with a key of the current batch, but"
                                + " got one with [key = other]"),
                Arguments.of(
                        narrowing,
                        "Table state `seen` declares `n` as BIGINT, which cannot hold every"
                                + " DOUBLE"),
                Arguments.of(keeping, "only within the call of process that it came from"),
                Arguments.of(
                        (KeyedGpuFunction) (batch, state) -> batch.select("key"),
                        "The result of process needs a column `n`"),
                Arguments.of(
                        (KeyedGpuFunction) (batch, state) -> batch.union(batch.select("key")),
                        "union needs the same columns"),
                Arguments.of(
                        (KeyedGpuFunction) (batch, state) -> batch.select("n").aggregate(count()),
                        "no column `key`"),
                Arguments.of(
                        (KeyedGpuFunction)
                                (batch, state) -> batch.fromRows(COLUMNS, List.of(Row.of("a", 1))),
                        "The row +I[a, 1] does not fit the column `n` BIGINT"),
                Arguments.of(
                        (KeyedGpuFunction)
                                (batch, state) ->
                                        batch.fromRows(COLUMNS, List.of(Row.of("a", 1L, 2))),
                        "does not have the fields [key, n]"),
                Arguments.of(
                        (KeyedGpuFunction)
                                (batch, state) ->
                                        batch.fromRows(
                                                "d DECIMAL(4, 2)",
                                                List.of(Row.of(new BigDecimal("123.4")))),
                        "too many digits"),
                Arguments.of(
                        (KeyedGpuFunction)
                                (batch, state) ->
                                        batch.select(lit(1L).as("x"))
                                                .union(batch.select(lit(0.5).as("x"))),
                        "holds every BIGINT and every DOUBLE"));
    }

    @ParameterizedTest
    @MethodSource("mistakes")
    void aMistakeInAFunctionIsNamed(KeyedGpuFunction function, String message) {
        assertThatThrownBy(() -> process(1, "a@1 a@2", STATE, function))
                .hasStackTraceContaining(message);
    }

    @Test
    void retentionNeedsEventTime() {
        StreamExecutionEnvironment env = environment(1);
        GpuStream events = GpuStream.fromDataStream(env.fromData(List.of(Row.of("a", 1)), EVENTS));
        Collected.from(
                events.keyBy("key")
                        .process(
                                STATE.withEventTimeRetention(Duration.ofDays(1)),
                                COLUMNS,
                                SUM_OF_KEPT)
                        .toDataStream());

        assertThatThrownBy(env::execute)
                .hasStackTraceContaining("A row without an event time came to table state `seen`");
    }

    @Test
    void aMistakeInTheDeclarationIsNamedAtOnce() {
        GpuStream events =
                GpuStream.fromDataStream(environment(1).fromData(List.of(Row.of("a", 1)), EVENTS));

        assertThatThrownBy(
                        () -> events.keyBy(col("n").plus(1)).process(STATE, COLUMNS, SUM_OF_KEPT))
                .hasMessageContainingAll("keys that are columns", "select");
        assertThatThrownBy(() -> events.keyBy("n").process(STATE, COLUMNS, SUM_OF_KEPT))
                .hasMessageContaining("needs the key as a column `n` INT");
        assertThatThrownBy(() -> STATE.withTimeToLive(Duration.ZERO))
                .hasMessageContaining("at least 1 ms");
        assertThatThrownBy(
                        () ->
                                STATE.withTimeToLive(Duration.ofDays(1))
                                        .withEventTimeRetention(Duration.ofDays(1)))
                .hasMessageContaining("not both");
    }
}

package io.flinkgpu.e2e.bounded;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.core.api.Expressions.lit;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.operators.api.Aggregates;
import io.flinkgpu.operators.api.Frame;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.sql.parity.KafkaDdl;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.common.eventtime.WatermarkGenerator;
import org.apache.flink.api.common.eventtime.WatermarkOutput;
import org.apache.flink.api.common.eventtime.WatermarkStrategy;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.types.Row;

/**
 * Builds jobs over an endless backlog of numbers {@code n}, in which one slow step takes 2 ms for
 * each row from a given number on. Only one such job may run at a time, since they share static
 * counters.
 */
final class SlowJob {
    /** The number of rows for which the slow step has slept. */
    static final AtomicLong SLOW_ROWS = new AtomicLong();

    /** The number of rows that {@link #rows} has emitted. */
    static final AtomicLong READ_ROWS = new AtomicLong();

    private static final Duration ROW_TIME = Duration.ofMillis(2);

    final StreamExecutionEnvironment env;
    private final long firstSlow;

    SlowJob(long firstSlow, Configuration settings) {
        this.firstSlow = firstSlow;
        SLOW_ROWS.set(0);
        READ_ROWS.set(0);
        env =
                LocalFlink.shared()
                        .environment(
                                1,
                                settings.set(RestartStrategyOptions.RESTART_STRATEGY, "none")
                                        // Only its size ends a batch, however busy the machine is.
                                        .set(GpuOptions.BATCH_LINGER, Duration.ofHours(1)));
    }

    /** Sleeps for a slow row. Like much user code, it swallows the interrupt of a cancellation. */
    private static long takeTime(long n, long firstSlow) {
        if (n >= firstSlow) {
            SLOW_ROWS.incrementAndGet();
            try {
                Thread.sleep(ROW_TIME.toMillis());
            } catch (InterruptedException swallowed) {
                return n;
            }
        }
        return n;
    }

    /** The slow step as a function for SQL. */
    public static final class SlowFunction extends ScalarFunction {
        private static final long serialVersionUID = 1L;
        private final long firstSlow;

        SlowFunction(long firstSlow) {
            this.firstSlow = firstSlow;
        }

        public Long eval(Long n) {
            return takeTime(n, firstSlow);
        }
    }

    /** The slow step as a lookup. */
    public static final class SlowLookup extends LookupFunction {
        private static final long serialVersionUID = 1L;
        private final long firstSlow;

        SlowLookup(long firstSlow) {
            this.firstSlow = firstSlow;
        }

        @Override
        public Collection<RowData> lookup(RowData key) {
            return List.of(GenericRowData.of(takeTime(key.getLong(0), firstSlow)));
        }
    }

    /**
     * Emits a watermark every 20 rows, so that none releases many more rows than the last batch
     * had.
     */
    private static final class FrequentWatermarks implements WatermarkGenerator<Row> {
        @Override
        public void onEvent(Row row, long time, WatermarkOutput output) {
            READ_ROWS.incrementAndGet();
            if (time % 20 == 0) {
                output.emitWatermark(new Watermark(time));
            }
        }

        @Override
        public void onPeriodicEmit(WatermarkOutput output) {}
    }

    /** Returns the endless numbers. Each is also the event time of its row. */
    DataStream<Row> rows() {
        return env.fromSequence(0, Long.MAX_VALUE - 1)
                .map(Row::of, Types.ROW_NAMED(new String[] {"n"}, Types.LONG))
                .assignTimestampsAndWatermarks(
                        WatermarkStrategy.<Row>forGenerator(context -> new FrequentWatermarks())
                                .withTimestampAssigner((row, before) -> row.<Long>getFieldAs(0)));
    }

    GpuStream numbers() {
        return GpuStream.fromDataStream(rows());
    }

    /** Ends the stream in a stock operator that is the slow step. */
    void intoSlowOperator(DataStream<Row> rows) {
        long first = firstSlow;
        rows.map(row -> takeTime(row.<Long>getFieldAs(0), first)).sinkTo(new DiscardingSink<>());
    }

    void intoSlowLookup(GpuStream rows) {
        rows.lookupJoin(new SlowLookup(firstSlow), "found BIGINT", col("n"))
                .toChangelogStream()
                .sinkTo(new DiscardingSink<>());
    }

    /**
     * Returns a SQL environment with the view {@code numbers} and the function {@code slow}, in
     * which a fallback to stock operators is an error.
     */
    StreamTableEnvironment tables() {
        StreamTableEnvironment tables = StreamTableEnvironment.create(env);
        tables.getConfig().set("gpu.enabled", "true").set("gpu.sql.fallback", "fail");
        tables.createTemporarySystemFunction("slow", new SlowFunction(firstSlow));
        tables.createTemporaryView("numbers", rows());
        return tables;
    }

    void lookup() {
        intoSlowLookup(numbers());
    }

    void rowFunction() {
        StreamTableEnvironment tables = tables();
        tables.toDataStream(tables.sqlQuery("SELECT slow(n) FROM numbers"))
                .sinkTo(new DiscardingSink<>());
    }

    /**
     * Calls the slow function on a Kafka topic that holds two minutes of work and over one batch.
     */
    void rowFunctionBehindKafka() {
        String topic = EmbeddedKafka.shared().newTopic(1);
        EmbeddedKafka.shared()
                .send(topic, IntStream.range(0, 60_000).mapToObj(Integer::toString).toList());
        StreamTableEnvironment tables = tables();
        tables.getConfig().set(GpuOptions.BATCH_MAX_ROWS, 50_000);
        tables.executeSql(
                new KafkaDdl("backlog", "n BIGINT", EmbeddedKafka.shared())
                        .with("topic", topic, "format", "csv")
                        .fromEarliest(false)
                        .statement());
        tables.toDataStream(tables.sqlQuery("SELECT slow(n) FROM backlog"))
                .sinkTo(new DiscardingSink<>());
    }

    void chainedOperator() {
        intoSlowOperator(numbers().filter(col("n").isGreater(-1)).toDataStream());
    }

    void lookupBehindTwoShuffles() {
        intoSlowLookup(numbers().keyBy("n").keepFirst().keyBy("n").aggregate(Aggregates.count()));
    }

    /** Puts the slow operator after short windows, which give one result for each row. */
    void operatorBehindWindows() {
        intoSlowOperator(
                numbers()
                        .keyBy("n")
                        .tumble(Duration.ofMillis(20))
                        .aggregate(Aggregates.count().as("rows"))
                        .select("n")
                        .toDataStream());
    }

    /** Puts the slow operator after a shuffle of rows of which a network buffer holds about 30. */
    void operatorBehindShuffleOfWideRows() {
        intoSlowOperator(
                numbers()
                        .select(col("n"), lit("x".repeat(1000)).as("padding"))
                        .keyBy("n")
                        .keepFirst()
                        .toDataStream());
    }

    /**
     * Puts the slow operator after an OVER aggregate, whose rows wait in state. The time is thus
     * spent in processing a watermark.
     */
    void operatorBehindOver() {
        intoSlowOperator(
                numbers()
                        .keyBy("n")
                        .over(Frame.rows(1), Aggregates.count().as("rows"))
                        .toDataStream());
    }
}

package io.flinkgpu.e2e;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.core.api.Expressions.lit;
import static io.flinkgpu.operators.api.Aggregates.count;
import static io.flinkgpu.operators.api.Aggregates.max;
import static io.flinkgpu.operators.api.Aggregates.sum;
import static java.util.Objects.requireNonNullElse;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.operators.api.GpuBatch;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.TableState;
import io.flinkgpu.operators.api.TableStateDescriptor;
import io.flinkgpu.state.GpuStateBackendFactory;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.Feed;
import io.flinkgpu.testing.internal.RunningJob;
import java.io.IOException;
import java.time.Duration;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.SplittableRandom;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.api.common.functions.OpenContext;
import org.apache.flink.api.common.state.ValueState;
import org.apache.flink.api.common.state.ValueStateDescriptor;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeinfo.Types;
import org.apache.flink.api.java.typeutils.ResultTypeQueryable;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.configuration.StateBackendOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.functions.KeyedProcessFunction;
import org.apache.flink.types.Row;
import org.apache.flink.util.Collector;

/**
 * A job that totals payments by account in three ways: in a process function's table state, in a
 * GPU window, and in a stock operator with state and timers. Each payment is derived from its
 * index, so a test can feed any range of them. Stored savepoints depend on the job and on the
 * payments.
 */
final class Ledger {
    static final String GPU_BACKEND = GpuStateBackendFactory.class.getName();

    private static final String ACCOUNT =
            "account STRING, amount BIGINT, payments BIGINT, note STRING";
    private static final TypeInformation<Row> PAYMENT =
            Types.ROW_NAMED(
                    new String[] {"account", "amount", "note"},
                    Types.STRING,
                    Types.LONG,
                    Types.STRING);
    private static final Duration WINDOW = Duration.ofDays(1);

    final StreamExecutionEnvironment env;
    final Feed<Row> feed;
    private final int accounts;
    private final Collected balances;
    private final Collected windows;
    private final Collected stock;

    Ledger(StreamExecutionEnvironment env, int accounts) {
        this.env = env;
        this.accounts = accounts;
        feed = new Feed<>(env, PAYMENT, 1);
        feed.stream().getTransformation().setUid("payments");
        GpuStream payments = GpuStream.fromDataStream(feed.stream());
        balances =
                Collected.from(
                        payments.keyBy("account")
                                .process(
                                        TableStateDescriptor.of("accounts", ACCOUNT),
                                        ACCOUNT,
                                        Ledger::book)
                                .toDataStream());
        windows =
                Collected.from(
                        payments.keyBy("account")
                                .tumble(WINDOW)
                                .aggregate(sum(col("amount")), count(), max(col("note")))
                                .select("account", "sum_amount", "count", "max_note")
                                .toDataStream());
        stock =
                Collected.from(
                        feed.stream()
                                .keyBy(row -> row.<String>getFieldAs(0), Types.STRING)
                                .process(new StockTotals())
                                .uid("stock"));
    }

    /** Returns state budgets that a few thousand accounts exceed many times over. */
    static Configuration tinyBudgets(String backend) {
        return new Configuration()
                .set(StateBackendOptions.STATE_BACKEND, backend)
                .set(GpuOptions.BATCH_MAX_ROWS, 1000)
                .set(GpuOptions.STATE_DEVICE_SIZE, MemorySize.parse("128k"))
                .set(GpuOptions.STATE_HOST_SIZE, MemorySize.parse("128k"))
                .set(GpuOptions.STATE_BOUNCE_BUFFER_SIZE, MemorySize.parse("32k"));
    }

    private static GpuBatch book(GpuBatch batch, TableState state) {
        GpuBatch accounts =
                batch.select(col("account"), col("amount"), lit(1).as("payments"), col("note"))
                        .union(state.get())
                        .aggregate(
                                sum(col("amount")).as("amount"),
                                sum(col("payments")).as("payments"),
                                max(col("note")).as("note"));
        state.update(accounts);
        return accounts;
    }

    /**
     * Computes each account's totals row by row, and emits them from a timer when the window ends.
     */
    private static final class StockTotals extends KeyedProcessFunction<String, Row, Row>
            implements ResultTypeQueryable<Row> {
        private static final long serialVersionUID = 1L;
        private transient ValueState<Row> totals;

        @Override
        public TypeInformation<Row> getProducedType() {
            return Types.ROW(Types.STRING, Types.LONG, Types.LONG, Types.STRING);
        }

        @Override
        public void open(OpenContext context) {
            totals =
                    getRuntimeContext()
                            .getState(new ValueStateDescriptor<>("totals", getProducedType()));
        }

        @Override
        public void processElement(Row payment, Context context, Collector<Row> out)
                throws IOException {
            Row soFar = requireNonNullElse(totals.value(), Row.of("", 0L, 0L, ""));
            totals.update(
                    Row.of(
                            context.getCurrentKey(),
                            soFar.<Long>getFieldAs(1) + payment.<Long>getFieldAs(1),
                            soFar.<Long>getFieldAs(2) + 1,
                            Collections.max(
                                    List.of(
                                            soFar.<String>getFieldAs(3),
                                            payment.<String>getFieldAs(2)))));
            context.timerService().registerEventTimeTimer(WINDOW.toMillis());
        }

        @Override
        public void onTimer(long time, OnTimerContext context, Collector<Row> out)
                throws IOException {
            out.collect(totals.value());
        }
    }

    /** Feeds the payments with these indexes, and waits until the source has emitted them. */
    void pay(RunningJob job, int from, int to) throws Exception {
        Stream<Row> payments =
                IntStream.range(from, to)
                        .mapToObj(SplittableRandom::new)
                        .map(
                                random ->
                                        Row.of(
                                                "account " + random.nextInt(accounts),
                                                random.nextLong(1000),
                                                new String(
                                                        random.ints(200, 'A', 'z').toArray(),
                                                        0,
                                                        200)));
        feed.send(payments, row -> 1);
        job.await("the payments are sent", feed::isDone);
    }

    /** Pays zero to each account, so that all balances are emitted, and ends the job. */
    void finish(RunningJob job) throws Exception {
        feed.send(
                IntStream.range(0, accounts).mapToObj(id -> Row.of("account " + id, 0L, "")),
                row -> 1);
        feed.end();
        job.awaitEnd();
    }

    /** Asserts that both GPU operators agree with stock Flink's, and returns the accounts. */
    List<String> results() {
        Map<String, String> latest = new HashMap<>();
        balances.rows().forEach(row -> latest.put(row.substring(0, row.indexOf(',')), row));
        List<String> expected = stock.rows().stream().sorted().toList();
        assertThat(expected).hasSize(accounts);
        assertThat(latest.values().stream().sorted().toList()).isEqualTo(expected);
        assertThat(windows.rows().stream().sorted().toList()).isEqualTo(expected);
        return expected;
    }

    /** Returns the results of a run in which all state fits on the device. */
    static List<String> withoutSpills(int accounts, int payments) throws Exception {
        Ledger ledger = new Ledger(LocalFlink.shared().environment(2), accounts);
        try (RunningJob job = new RunningJob(ledger.env)) {
            ledger.pay(job, 0, payments);
            ledger.finish(job);
            assertThat(job.counter("numBytesToHost") + job.counter("numBytesToDisk")).isZero();
        }
        return ledger.results();
    }
}

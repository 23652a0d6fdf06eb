package io.flinkgpu.e2e.restore;

import static io.flinkgpu.core.api.Expressions.col;
import static io.flinkgpu.operators.api.Aggregates.sum;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.e2e.Savepoints;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.testing.internal.Collected;
import io.flinkgpu.testing.internal.RunningJob;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.execution.ExecutionState;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.EnumSource;

/** State finds its operator after a job has changed, or the restore is refused by name. */
class ChangedJobTest {
    /** Adds the total of each shop's amounts above some least one. */
    enum Api {
        SQL {
            @Override
            Collected total(Queries job, String table, String key, int least) {
                StreamTableEnvironment tables = job.tables();
                // A computed key keeps the name that it is given, also within the plan.
                String shop = "LOWER(" + key + ")";
                String query =
                        "SELECT %s AS shop, SUM(amount) AS total FROM %s WHERE amount > %d GROUP BY %s"
                                .formatted(shop, table, least, shop);
                return Collected.from(tables.toChangelogStream(tables.sqlQuery(query)));
            }
        },
        STREAM {
            @Override
            Collected total(Queries job, String table, String key, int least) {
                GpuStream rows = job.shops.read(table).filter(col("amount").isGreater(least));
                return Collected.from(
                        rows.select(col(key).as("shop"), col("amount"))
                                .keyBy("shop")
                                .aggregate(sum(col("amount")).as("total"))
                                .toChangelogStream());
            }
        };

        abstract Collected total(Queries job, String table, String key, int least);
    }

    /** A job of some totals. Each reads its table through a source of its own. */
    private final class Queries {
        final Shops shops;
        final StreamExecutionEnvironment env;
        private final Api api;
        private final boolean gpu;
        private StreamTableEnvironment tables;

        Queries(Api api, Configuration config) {
            this.api = api;
            gpu = config.getOptional(GpuOptions.ENABLED).orElse(true);
            env =
                    LocalFlink.shared()
                            .environment(
                                    1, config.set(RestartStrategyOptions.RESTART_STRATEGY, "none"));
            shops = new Shops(name, env);
        }

        StreamTableEnvironment tables() {
            if (tables == null) {
                tables = shops.tables();
                tables.getConfig().set(GpuOptions.ENABLED, gpu);
            }
            return tables;
        }

        Collected total(String table, int least) {
            return api.total(this, table, "shop", least);
        }
    }

    @TempDir Path folder;

    private final String name = "changed-" + UUID.randomUUID();

    @BeforeEach
    void sendTheFirstRows() {
        Shops.createTopics(name, List.of("sales", "refunds"));
        Shops.send(name, "sales", "a", "x", 1000);
        Shops.send(name, "refunds", "a", "x", 100);
    }

    private Path stop(RunningJob job) throws Exception {
        String written = job.stopWithSavepoint(folder, SavepointFormatType.CANONICAL);
        return Path.of(new org.apache.flink.core.fs.Path(written).getPath());
    }

    private static void awaitTotal(RunningJob job, Collected results, int total) throws Exception {
        job.await(
                "the total is " + total,
                () -> results.rows().stream().anyMatch(row -> row.endsWith("[a, " + total + "]")));
    }

    @ParameterizedTest
    @EnumSource
    void stateGoesToTheOperatorThatWroteIt(Api api) throws Exception {
        Queries first = new Queries(api, new Configuration());
        Collected before = first.total("sales", 0);
        Path savepoint;
        try (RunningJob job = new RunningJob(first.env)) {
            awaitTotal(job, before, 1000);
            savepoint = stop(job);
        }
        assertEditsAreFollowedOrRefused(api, savepoint);
        Shops.send(name, "sales", "a", "x", 3);

        // The second total of sales also makes a twin of the source, which so changes its uid.
        Queries second = new Queries(api, Savepoints.restoring(savepoint));
        Collected refunds = second.total("refunds", 0);
        Collected large = second.total("sales", 500);
        Collected sales = second.total("sales", 0);
        try (RunningJob job = new RunningJob(second.env)) {
            awaitTotal(job, sales, 1003);
            awaitTotal(job, refunds, 100);
            awaitTotal(job, large, 1000);
            savepoint = stop(job);
            assertThat(job.decoded()).isEqualTo(4);
        }
        assertThat(sales.rows()).containsExactly("-U[a, 1000]", "+U[a, 1003]");
        assertThat(refunds.rows()).containsExactly("+I[a, 100]");
        assertThat(large.rows()).containsExactly("+I[a, 1000]");

        Queries reordered = new Queries(api, Savepoints.restoring(savepoint));
        reordered.total("sales", 0);
        reordered.total("sales", 500);
        reordered.total("refunds", 0);
        assertThat(RestoreInspector.moves(savepoint, reordered.env))
                .hasSize(6)
                .allMatch(move -> move.matches("(.*) -> \\1"));
    }

    /** The savepoint is of one total of sales. */
    private void assertEditsAreFollowedOrRefused(Api api, Path savepoint) throws Exception {
        Queries filtered = new Queries(api, Savepoints.restoring(savepoint));
        filtered.total("sales", 1);
        assertThat(RestoreInspector.moves(savepoint, filtered.env))
                .hasSize(2)
                .noneMatch(move -> move.endsWith("none"));

        Queries otherTable = new Queries(api, Savepoints.restoring(savepoint));
        otherTable.total("refunds", 0);
        assertRefused(otherTable, "-refunds/", "computed from other sources, or by other keys");

        Queries otherKey = new Queries(api, Savepoints.restoring(savepoint));
        api.total(otherKey, "sales", "item", 0);
        assertRefused(otherKey, "computed from other sources, or by other keys");

        Queries ambiguous = new Queries(api, Savepoints.restoring(savepoint));
        ambiguous.total("sales", 1);
        ambiguous.total("sales", 2);
        assertThatThrownBy(ambiguous.env::getStreamGraph)
                .hasMessageContaining("The restore would drop the state of the operator");

        Queries dropping =
                new Queries(
                        api,
                        Savepoints.restoring(savepoint)
                                .set(StateRecoveryOptions.SAVEPOINT_IGNORE_UNCLAIMED_STATE, true));
        dropping.total("refunds", 0);
        assertThat(RestoreInspector.moves(savepoint, dropping.env))
                .hasSize(2)
                .allMatch(move -> move.endsWith("none"));
    }

    private void assertRefused(Queries job, String... texts) {
        assertThatThrownBy(job.env::getStreamGraph)
                .hasMessageContaining(
                        "The restore would drop the state of the operator 'GpuGroupAggregate' (uid"
                                + " gpu-v4/GroupAggregate-shop-total/"
                                + Shops.topic(name, "sales"))
                .hasMessageContainingAll(texts);
    }

    /** Flink refuses a task in which only some of the operators are marked as finished. */
    @Test
    void queriesThatHaveFinishedMayChange() throws Exception {
        Configuration config = new Configuration();
        for (int least : List.of(0, 10)) {
            Queries queries = new Queries(Api.STREAM, config);
            // With checkpoints on, a task would wait for one before it finishes.
            queries.env.getCheckpointConfig().disableCheckpointing();
            Collected sales = queries.total("sales", 0);
            GpuStream numbers = GpuStream.fromDataStream(queries.env.fromData(Row.of(1)));
            for (int more : List.of(1, 2)) {
                Collected.from(
                        numbers.filter(col("f0").isGreater(least + more))
                                .distinct()
                                .toChangelogStream());
            }
            Shops.send(name, "sales", "a", "x", 1);
            try (RunningJob job = new RunningJob(queries.env)) {
                awaitTotal(job, sales, least == 0 ? 1001 : 1002);
                job.await(
                        "only the total of sales still runs",
                        () ->
                                job.graph().getAllVertices().values().stream()
                                                .filter(
                                                        task ->
                                                                task.getAggregateState()
                                                                        != ExecutionState.FINISHED)
                                                .count()
                                        == 2);
                config = Savepoints.restoring(stop(job));
            }
        }
    }

    /** The source's offsets move to the GPU, and the aggregate stays where its state is. */
    @Test
    void aSavepointOfStockFlinkKeepsItsAggregateThere() throws Exception {
        Queries stock = new Queries(Api.SQL, new Configuration().set(GpuOptions.ENABLED, false));
        Collected before = stock.total("sales", 0);
        Path savepoint;
        try (RunningJob job = RunningJob.onStockFlink(stock.env)) {
            awaitTotal(job, before, 1000);
            savepoint = stop(job);
        }
        Shops.send(name, "sales", "a", "x", 3);

        Queries gpu = new Queries(Api.SQL, Savepoints.restoring(savepoint));
        Collected sales = gpu.total("sales", 0);
        assertThat(gpu.tables().explainSql("SELECT shop, SUM(amount) FROM sales GROUP BY shop"))
                .contains("EXPR$1]): the savepoint holds its state in stock Flink's form");
        try (RunningJob job = new RunningJob(gpu.env)) {
            awaitTotal(job, sales, 1003);
            savepoint = stop(job);
            assertThat(job.decoded()).isEqualTo(1);
        }

        // From now on its uid tells it from a new aggregate, which goes to the GPU.
        Queries grown = new Queries(Api.SQL, Savepoints.restoring(savepoint));
        grown.total("refunds", 0);
        grown.total("sales", 0);
        assertThat(RestoreInspector.uids(grown.env, "GpuGroupAggregate"))
                .singleElement()
                .asString()
                .contains("-refunds/");
        assertThat(RestoreInspector.moves(savepoint, grown.env))
                .hasSize(2)
                .allMatch(move -> move.matches("(.*) -> \\1"));
    }
}

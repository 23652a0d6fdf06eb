package io.flinkgpu.tools.sql;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.internals.RuntimeMembers;
import io.flinkgpu.testing.internal.FinalTable;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import org.apache.flink.api.common.JobID;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.table.api.bridge.java.internal.StreamTableEnvironmentImpl;
import org.apache.flink.table.catalog.ContextResolvedTable;
import org.apache.flink.table.operations.QueryOperation;
import org.apache.flink.table.operations.SinkModifyOperation;
import org.apache.flink.table.operations.StagedSinkModifyOperation;
import org.apache.flink.table.operations.utils.ExecutableOperationUtils;
import org.apache.flink.table.resource.ResourceManager;
import org.apache.flink.types.Row;
import org.apache.flink.util.FlinkException;

/**
 * One SELECT or INSERT, run on stock Flink and on the GPU. Both give their rows to this process,
 * and neither writes to the statement's sink.
 *
 * @param lacking the rows that only stock Flink ends with
 * @param surplus those that only flink-gpu ends with
 */
record Comparison(Side stock, Side gpu, List<Row> lacking, List<Row> surplus) {
    private static final int SHOWN_ROWS = 5;

    record Side(JobID job, FinalTable table, Duration time) {
        static Side await(JobClient job, FinalTable table, boolean gpu) throws Exception {
            try {
                long millis = job.getJobExecutionResult().get().getNetRuntime();
                return new Side(job.getJobID(), table, Duration.ofMillis(millis));
            } catch (ExecutionException e) {
                throw new FlinkException(
                        gpu
                                ? "The query ran on stock Flink, but not on flink-gpu."
                                : "The query fails on stock Flink.",
                        e);
            } finally {
                table.stopGathering();
            }
        }
    }

    static Comparison of(QueryOperation query, StreamTableEnvironmentImpl tables) throws Exception {
        return of(run(query, tables, false), run(query, tables, true));
    }

    /** Compares what the sink would hold in the end, if it began empty. */
    static Comparison of(SinkModifyOperation insert, StreamTableEnvironmentImpl tables)
            throws Exception {
        return of(run(insert, tables, false), run(insert, tables, true));
    }

    private static Comparison of(Side stock, Side gpu) {
        return new Comparison(
                stock, gpu, stock.table.missingFrom(gpu.table), gpu.table.missingFrom(stock.table));
    }

    private static Side run(QueryOperation query, StreamTableEnvironmentImpl tables, boolean gpu)
            throws Exception {
        FinalTable result = FinalTable.of(tables, tables.createTable(query), gpu);
        return Side.await(tables.execEnv().executeAsync(), result, gpu);
    }

    private static Side run(
            SinkModifyOperation insert, StreamTableEnvironmentImpl tables, boolean gpu)
            throws Exception {
        ContextResolvedTable target = targetOf(insert);
        GatheringSink sink =
                new GatheringSink(
                        ExecutableOperationUtils.createDynamicTableSink(
                                target.getCatalog().orElse(null),
                                Optional::empty,
                                target.getIdentifier(),
                                target.getResolvedTable(),
                                Map.of(),
                                tables.getConfig(),
                                RuntimeMembers.RESOURCE_MANAGER
                                        .as(ResourceManager.class)
                                        .read(tables)
                                        .getUserClassLoader(),
                                target.isTemporary()),
                        target.getResolvedSchema());
        Configuration session = tables.getConfig().getConfiguration();
        boolean enabled = tables.getConfig().get(GpuOptions.ENABLED);
        try {
            session.set(GpuOptions.ENABLED, gpu);
            // This is the one operation that takes a sink in place of its table's own.
            StagedSinkModifyOperation gathering =
                    new StagedSinkModifyOperation(
                            target,
                            insert.getChild(),
                            insert.getStaticPartitions(),
                            insert.getTargetColumns(),
                            insert.isOverwrite(),
                            Map.of(),
                            sink);
            return Side.await(
                    tables.executeInternal(gathering).getJobClient().orElseThrow(),
                    sink.table,
                    gpu);
        } finally {
            session.set(GpuOptions.ENABLED, enabled);
        }
    }

    /** The table that an INSERT writes, with the options of its hints. */
    static ContextResolvedTable targetOf(SinkModifyOperation insert) {
        ContextResolvedTable table = insert.getContextResolvedTable();
        Map<String, String> options = new HashMap<>(table.getResolvedTable().getOptions());
        options.putAll(insert.getDynamicOptions());
        return table.copy(options);
    }

    /** A change stream that is read from its middle makes both sides take back unknown rows. */
    boolean agrees() {
        return lacking.isEmpty() && surplus.isEmpty() && onlyTakenBackBy(gpu, stock).isEmpty();
    }

    private static List<Row> onlyTakenBackBy(Side side, Side other) {
        return side.table.takenBackUnseen().missingFrom(other.table.takenBackUnseen());
    }

    String report() {
        String summary =
                String.format(
                        Locale.ROOT,
                        "the results %s. Stock Flink: %,d rows in %.2f s. flink-gpu: %,d rows in"
                                + " %.2f s.",
                        agrees() ? "agree" : "differ",
                        stock.table.size(),
                        stock.time.toMillis() / 1e3,
                        gpu.table.size(),
                        gpu.time.toMillis() / 1e3);
        String faults =
                faultOf("Stock Flink", onlyTakenBackBy(stock, gpu))
                        + faultOf("flink-gpu", onlyTakenBackBy(gpu, stock));
        return summary
                + faults
                + sample("Only from stock Flink", lacking)
                + sample("Only from flink-gpu", surplus)
                + (agrees() || !faults.isEmpty() ? "" : likelyCause());
    }

    private String likelyCause() {
        return stock.table.isKeyed() && surplus.isEmpty()
                ? "\n"
                        + "  Behind a join, stock Flink can leave stale rows in an upsert sink. A"
                        + " SELECT of the query shows its true result."
                : "\n"
                        + "  A query that reads the clock, draws random numbers or drops late rows"
                        + " may differ between any two runs.";
    }

    private static String faultOf(String side, List<Row> takenBack) {
        return takenBack.isEmpty()
                ? ""
                : String.format(
                        "%n  %s took back a row that it never gave, so its result is not reliable:"
                                + " %s",
                        side, takenBack.get(0));
    }

    private static String sample(String heading, List<Row> rows) {
        return rows.isEmpty()
                ? ""
                : String.format(Locale.ROOT, "%n  %s, %,d rows, such as:", heading, rows.size())
                        + rows.stream()
                                .limit(SHOWN_ROWS)
                                .map(row -> "\n    " + row)
                                .collect(Collectors.joining());
    }
}

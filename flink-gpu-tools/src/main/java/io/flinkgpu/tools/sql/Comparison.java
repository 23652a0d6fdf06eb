package io.flinkgpu.tools.sql;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.testing.LocalFlink;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.ExecutionException;
import java.util.stream.Collectors;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.table.api.bridge.java.internal.StreamTableEnvironmentImpl;
import org.apache.flink.table.operations.CompileAndExecutePlanOperation;
import org.apache.flink.table.operations.ModifyOperation;
import org.apache.flink.table.operations.Operation;
import org.apache.flink.table.operations.QueryOperation;
import org.apache.flink.table.operations.StatementSetOperation;
import org.apache.flink.table.operations.command.ExecutePlanOperation;
import org.apache.flink.types.Row;
import org.apache.flink.util.FlinkException;

/**
 * One query, run on stock Flink and on the GPU. Both give their rows to this process and not to the
 * statement's sink, which so is written once.
 */
record Comparison(Side stock, Side gpu, List<Row> lacking, List<Row> surplus) {
    private static final int SHOWN_ROWS = 5;

    record Side(FinalTable table, int rows, Duration time) {
        static Side run(
                StreamTableEnvironmentImpl tables,
                QueryOperation query,
                boolean gpu,
                LocalFlink flink)
                throws Exception {
            FinalTable result = FinalTable.of(tables, tables.createTable(query), gpu);
            JobClient job = tables.execEnv().executeAsync();
            if (!flink.isBounded(job.getJobID())) {
                job.cancel().get();
                throw new IllegalArgumentException(
                        "--compare needs a query that ends. Give each Kafka table"
                                + " 'scan.bounded.mode' = 'latest-offset'.");
            }
            try {
                Duration time =
                        Duration.ofMillis(job.getJobExecutionResult().get().getNetRuntime());
                return new Side(result, result.rows().size(), time);
            } catch (ExecutionException e) {
                throw new FlinkException(
                        gpu
                                ? "The query ran on stock Flink, but not on flink-gpu."
                                : "The query fails on stock Flink.",
                        e);
            }
        }
    }

    static List<Comparison> ofQueriesIn(
            Operation statement, StreamTableEnvironmentImpl tables, LocalFlink flink)
            throws Exception {
        checkArgument(
                !(statement instanceof ExecutePlanOperation),
                "--compare needs the query itself, and not its compiled plan.");
        List<Comparison> all = new ArrayList<>();
        for (QueryOperation query : queriesIn(statement)) {
            Side stock = Side.run(tables, query, false, flink);
            Side gpu = Side.run(tables, query, true, flink);
            all.add(
                    new Comparison(
                            stock,
                            gpu,
                            stock.table.missingFrom(gpu.table),
                            gpu.table.missingFrom(stock.table)));
        }
        return all;
    }

    private static List<QueryOperation> queriesIn(Operation statement) {
        if (statement instanceof StatementSetOperation set) {
            return set.getOperations().stream().map(ModifyOperation::getChild).toList();
        } else if (statement instanceof CompileAndExecutePlanOperation compiled) {
            return queriesIn(compiled.getOperation());
        } else if (statement instanceof ModifyOperation insert) {
            return List.of(insert.getChild());
        }
        return statement instanceof QueryOperation query ? List.of(query) : List.of();
    }

    boolean agrees() {
        return lacking.isEmpty() && surplus.isEmpty();
    }

    String report() {
        String times =
                String.format(
                        Locale.ROOT,
                        "Stock Flink: %,d rows in %.2f s. flink-gpu: %,d rows in %.2f s.",
                        stock.rows,
                        stock.time.toMillis() / 1e3,
                        gpu.rows,
                        gpu.time.toMillis() / 1e3);
        return agrees()
                ? "the results agree. " + times
                : "the results differ. "
                        + times
                        + sample("Only from stock Flink", lacking)
                        + sample("Only from flink-gpu", surplus)
                        + "\n"
                        + "  A query that reads the clock, draws random numbers or drops late rows"
                        + " may differ between any two runs.";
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

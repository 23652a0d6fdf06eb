package io.flinkgpu.tools.sql;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.tools.common.CommandSettings;
import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.PlanReference;
import org.apache.flink.table.api.bridge.java.internal.StreamTableEnvironmentImpl;
import org.apache.flink.table.operations.CompileAndExecutePlanOperation;
import org.apache.flink.table.operations.ExplainOperation;
import org.apache.flink.table.operations.ModifyOperation;
import org.apache.flink.table.operations.Operation;
import org.apache.flink.table.operations.QueryOperation;
import org.apache.flink.table.operations.StatementSetOperation;
import org.apache.flink.table.operations.command.ExecutePlanOperation;
import org.apache.flink.table.operations.ddl.CompilePlanOperation;
import picocli.CommandLine;

/**
 * The command {@code explain}, which prints the plan and the GPU report of each job in a script,
 * and runs no job.
 */
@Internal
@CommandLine.Command(
        name = "explain",
        description =
                "Shows which parts of a SQL script would run on the GPU, and why the"
                        + " others would not. It needs no GPU and no broker.")
public final class ExplainCommand implements Callable<Integer> {
    private static final String PLAN = "== Optimized Execution Plan ==";

    @CommandLine.Spec CommandLine.Model.CommandSpec command;
    @CommandLine.Mixin CommandSettings settings;

    @CommandLine.Parameters(paramLabel = "SCRIPT", description = "A file of SQL statements.")
    Path file = Path.of("");

    private int jobs;

    @Override
    public Integer call() throws Exception {
        settings.check();
        // Any address will do, since planning opens no connection.
        SqlScript script = SqlScript.read(file).withServers("localhost:9092");
        new ScriptSession(
                        ScriptSession.defaults(settings),
                        StreamExecutionEnvironment::new,
                        SandboxedDdl::removeListeners)
                .run(script, this::explain);
        checkArgument(
                jobs > 0, "%s has no SELECT and no INSERT, so there is nothing to explain.", file);
        return 0;
    }

    private void explain(
            SqlScript.Statement statement, Operation operation, StreamTableEnvironmentImpl tables)
            throws IOException {
        if (operation instanceof ExplainOperation explain) {
            explain(statement, explain.getChild(), tables);
        } else if (operation instanceof CompileAndExecutePlanOperation compile) {
            explain(statement, compile.getOperation(), tables);
        } else if (operation instanceof CompilePlanOperation compile) {
            explain(statement, compile.getOperation(), tables);
        } else if (operation instanceof ExecutePlanOperation plan
                && Files.exists(Path.of(plan.getFilePath()))) {
            print(statement, tables.loadPlan(PlanReference.fromFile(plan.getFilePath())).explain());
        } else if (operation instanceof StatementSetOperation set) {
            explainInserts(statement, set.getOperations(), tables);
        } else if (operation instanceof ModifyOperation insert) {
            explainInserts(statement, List.of(insert), tables);
        } else if (operation instanceof QueryOperation) {
            print(statement, tables.explainInternal(List.of(operation)));
        } else if (!SandboxedDdl.run(statement, operation, tables)) {
            command.commandLine()
                    .getErr()
                    .printf(
                            "%s, line %d: skipped, since explain runs and changes nothing.%n",
                            file, statement.line());
        }
    }

    private void explainInserts(
            SqlScript.Statement statement,
            List<ModifyOperation> inserts,
            StreamTableEnvironmentImpl tables) {
        print(statement, tables.explainInternal(new ArrayList<>(inserts)));
        if (!statement.startsWith("EXPLAIN")) {
            // Later statements may read the table of a CREATE TABLE AS.
            inserts.forEach(insert -> SandboxedDdl.asInsert(insert, tables));
        }
    }

    private void print(SqlScript.Statement statement, String explanation) {
        PrintWriter out = command.commandLine().getOut();
        out.printf(
                "%s-- %s, line %d%n",
                jobs++ == 0 ? "" : System.lineSeparator(), file, statement.line());
        out.println(explanation.substring(explanation.indexOf(PLAN)).strip());
        if (!explanation.contains("== GPU Report ==")) {
            out.printf(
                    "%nWould it benefit? No: the job is in batch mode, or %s is false.%n",
                    GpuOptions.ENABLED.key());
        }
    }
}

package io.flinkgpu.tools.sql;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.function.BiConsumer;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.table.api.bridge.java.internal.StreamTableEnvironmentImpl;
import org.apache.flink.table.catalog.ContextResolvedTable;
import org.apache.flink.table.operations.CompileAndExecutePlanOperation;
import org.apache.flink.table.operations.ModifyOperation;
import org.apache.flink.table.operations.Operation;
import org.apache.flink.table.operations.QueryOperation;
import org.apache.flink.table.operations.SinkModifyOperation;
import org.apache.flink.table.operations.StatementSetOperation;
import org.apache.flink.table.operations.command.ExecutePlanOperation;
import picocli.CommandLine;

/**
 * Handles the statements of {@code sql --compare}. It runs each SELECT and INSERT on stock Flink
 * and on flink-gpu, and reports whether the results agree. It executes the statement itself only if
 * that is known to change nothing outside the command.
 *
 * <p>{@link SqlCommand} creates one for a script, and the command's thread calls it.
 */
final class CompareHandler implements ScriptSession.Handler {
    private final Path file;
    private final CompareSandbox sandbox;
    private final ScriptSession.Handler plain;
    private final CommandLine console;
    private final BiConsumer<SqlScript.Statement, JobID> profiler;
    private boolean allAgreed = true;

    /**
     * Creates the handler for one script.
     *
     * @param plain runs a statement as the command does without {@code --compare}
     * @param profiler receives the finished flink-gpu job of an INSERT that is only compared and
     *     not executed, so that {@code --profile} has a job to show
     */
    CompareHandler(
            Path file,
            CompareSandbox sandbox,
            ScriptSession.Handler plain,
            BiConsumer<SqlScript.Statement, JobID> profiler,
            CommandLine console) {
        this.file = file;
        this.sandbox = sandbox;
        this.plain = plain;
        this.profiler = profiler;
        this.console = console;
    }

    boolean allAgreed() {
        return allAgreed;
    }

    @Override
    public void handle(
            SqlScript.Statement statement, Operation operation, StreamTableEnvironmentImpl tables)
            throws Exception {
        checkArgument(
                !(operation instanceof ExecutePlanOperation),
                "--compare needs the query itself, and not its compiled plan.");
        sandbox.beginStatement();
        if (operation instanceof CompileAndExecutePlanOperation compile) {
            handle(statement, compile.getOperation(), tables);
        } else if (operation instanceof StatementSetOperation set) {
            compareInserts(statement, set.getOperations(), tables);
        } else if (operation instanceof ModifyOperation insert) {
            compareInserts(statement, List.of(insert), tables);
        } else if (operation instanceof QueryOperation query) {
            ResultComparison comparison = ResultComparison.of(query, tables);
            plain.handle(statement, query, tables);
            report(statement, comparison);
        } else if (Stream.of("SHOW", "DESCRIBE", "DESC", "EXPLAIN")
                .anyMatch(statement::startsWith)) {
            plain.handle(statement, operation, tables);
        } else if (!SandboxedDdl.run(statement, operation, tables)) {
            note(statement, "skipped");
        }
    }

    private void compareInserts(
            SqlScript.Statement statement,
            List<ModifyOperation> operations,
            StreamTableEnvironmentImpl tables)
            throws Exception {
        List<ModifyOperation> harmless = new ArrayList<>();
        for (ModifyOperation operation : operations) {
            if (!(SandboxedDdl.asInsert(operation, tables) instanceof SinkModifyOperation insert)
                    || insert.isDelete()
                    || insert.isUpdate()) {
                note(statement, "skipped");
                continue;
            }
            ResultComparison comparison = ResultComparison.of(insert, tables);
            report(statement, comparison);
            ContextResolvedTable target = ResultComparison.targetOf(insert);
            if (sandbox.mayWrite(target.getResolvedTable().getOptions())) {
                harmless.add(insert);
            } else {
                note(statement, target.getIdentifier().getObjectName() + " is not written");
                profiler.accept(statement, comparison.gpu().job());
            }
        }
        // Executes the INSERTs that stay within the sandbox, since later statements may read their
        // rows.
        if (!harmless.isEmpty()) {
            plain.handle(statement, new StatementSetOperation(harmless), tables);
        }
    }

    private void report(SqlScript.Statement statement, ResultComparison comparison) {
        console.getOut().printf("%s, line %d: %s%n", file, statement.line(), comparison.report());
        allAgreed &= comparison.agrees();
    }

    private void note(SqlScript.Statement statement, String what) {
        console.getErr()
                .printf(
                        "%s, line %d: %s, since --compare changes nothing outside the command's own"
                                + " broker.%n",
                        file, statement.line(), what);
    }
}

package io.flinkgpu.flinksuite;

import static org.assertj.core.api.Assertions.assertThat;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.planner.factories.TestValuesModelFactory;
import org.apache.flink.table.planner.factories.TestValuesTableFactory;
import org.apache.flink.table.planner.plan.nodes.exec.testutils.RestoreTestBase;
import org.apache.flink.table.test.program.ModelTestStep;
import org.apache.flink.table.test.program.SinkTestStep;
import org.apache.flink.table.test.program.SourceTestStep;
import org.apache.flink.table.test.program.StatementSetTestStep;
import org.apache.flink.table.test.program.TableTestProgram;
import org.apache.flink.table.test.program.TableTestProgramRunner;
import org.apache.flink.test.junit5.MiniClusterExtension;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.platform.commons.support.ReflectionSupport;

/**
 * Runs the programs of one of Flink's restore tests from their first row to their last, since its
 * savepoints hold the state of stock operators. A program whose results rely on the stop in its
 * middle fails here on stock Flink too, which {@link Verdict} looks for.
 */
@ExtendWith(MiniClusterExtension.class)
final class RestorePrograms {
    private static Class<?> restoreTest;

    static boolean isRestoreTest(Class<?> type) {
        return RestoreTestBase.class.isAssignableFrom(type);
    }

    /** The class that JUnit runs in the place of this restore test, until the next call. */
    static Class<?> standInFor(Class<?> type) {
        restoreTest = type;
        return RestorePrograms.class;
    }

    static List<TableTestProgram> programs() {
        return ((TableTestProgramRunner) ReflectionSupport.newInstance(restoreTest)).programs();
    }

    @AfterEach
    void forgetData() {
        TestValuesTableFactory.clearAllData();
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("programs")
    void run(TableTestProgram program) throws Exception {
        TableEnvironment env = TableEnvironment.create(EnvironmentSettings.inStreamingMode());
        program.getSetupConfigOptionTestSteps().forEach(step -> step.apply(env));
        for (SourceTestStep source : program.getSetupSourceTestSteps()) {
            List<Row> rows = new ArrayList<>(source.dataBeforeRestore);
            rows.addAll(source.dataAfterRestore);
            String id = TestValuesTableFactory.registerData(rows);
            source.apply(
                    env,
                    Map.of("connector", "values", "data-id", id, "runtime-source", "NewSource"));
        }
        for (SinkTestStep sink : program.getSetupSinkTestSteps()) {
            sink.apply(env, Map.of("connector", "values", "sink-insert-only", "false"));
        }
        for (ModelTestStep model : program.getSetupModelTestSteps()) {
            String id = TestValuesModelFactory.registerData(model.data);
            model.apply(env, Map.of("provider", "values", "data-id", id));
        }
        program.getSetupFunctionTestSteps().forEach(step -> step.apply(env));
        program.getSetupTemporalFunctionTestSteps().forEach(step -> step.apply(env));
        program.getSetupSqlTestSteps().forEach(step -> step.apply(env));

        if (program.runSteps.get(0) instanceof StatementSetTestStep statements) {
            statements.compiledPlan(env).execute().await();
        } else {
            env.compilePlanSql(program.getRunSqlTestStep().sql).execute().await();
        }
        for (SinkTestStep sink : program.getSetupSinkTestSteps()) {
            assertThat(
                            sink.shouldTestChangelogData()
                                    ? TestValuesTableFactory.getRawResultsAsStrings(sink.name)
                                    : TestValuesTableFactory.getResultsAsStrings(sink.name))
                    .containsExactlyInAnyOrderElementsOf(sink.getExpectedAsStrings());
        }
    }
}

package io.flinkgpu.flinksuite;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import org.apache.commons.io.IOUtils;
import org.apache.commons.lang3.StringUtils;
import org.apache.flink.configuration.PipelineOptions;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.PlanReference;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.config.TableConfigOptions;
import org.apache.flink.table.planner.factories.TestValuesModelFactory;
import org.apache.flink.table.planner.factories.TestValuesTableFactory;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNodeMetadata;
import org.apache.flink.table.planner.plan.nodes.exec.testutils.RestoreTestBase;
import org.apache.flink.table.planner.plan.utils.ExecNodeMetadataUtil;
import org.apache.flink.table.test.program.ModelTestStep;
import org.apache.flink.table.test.program.SinkTestStep;
import org.apache.flink.table.test.program.SourceTestStep;
import org.apache.flink.table.test.program.TableTestProgram;
import org.apache.flink.test.junit5.MiniClusterExtension;
import org.apache.flink.types.Row;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.extension.ExtendWith;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;
import org.junit.platform.commons.support.ReflectionSupport;

/**
 * Runs the programs of one of Flink's restore tests from their stored compiled plans. Each gets all
 * its input in one run, without its savepoint, since that holds the state of stock operators. A
 * program whose results depend on the restore fails here on stock Flink too, and {@link Verdict}
 * then skips it.
 */
@ExtendWith(MiniClusterExtension.class)
final class RestorePrograms {
    /**
     * A watermark interval longer than any event time since 1970, so that only the final watermark
     * is emitted.
     */
    private static final Duration ONLY_AT_END_OF_INPUT = Duration.ofDays(365_000);

    private static RestoreTestBase restoreTest;

    static boolean isRestoreTest(Class<?> type) {
        return RestoreTestBase.class.isAssignableFrom(type);
    }

    /**
     * Makes this class run the given restore test's programs until the next call, and returns the
     * class for JUnit to run.
     */
    static Class<?> standInFor(Class<?> type) {
        restoreTest = (RestoreTestBase) ReflectionSupport.newInstance(type);
        return RestorePrograms.class;
    }

    static List<TableTestProgram> programs() {
        return restoreTest.programs();
    }

    /** Returns the compiled plan that Flink's test loads for the newest version of its node. */
    private static String storedPlanOf(TableTestProgram program) throws IOException {
        ExecNodeMetadata node = ExecNodeMetadataUtil.latestAnnotation(restoreTest.getExecNode());
        String file =
                String.format(
                        "/restore-tests/%s_%d/%s/plan/%3$s.json",
                        node.name(), node.version(), program.id);
        return IOUtils.resourceToString(file, UTF_8);
    }

    @AfterEach
    void forgetData() {
        TestValuesTableFactory.clearAllData();
    }

    @ParameterizedTest(name = "{0}")
    @MethodSource("programs")
    void run(TableTestProgram program) throws Exception {
        TableEnvironment env = TableEnvironment.create(EnvironmentSettings.inStreamingMode());
        // Look the plan's tables up by name, so that it uses those that this run creates.
        env.getConfig()
                .set(
                        TableConfigOptions.PLAN_RESTORE_CATALOG_OBJECTS,
                        TableConfigOptions.CatalogPlanRestore.IDENTIFIER);
        program.getSetupConfigOptionTestSteps().forEach(step -> step.apply(env));
        String plan = storedPlanOf(program);
        if (StringUtils.countMatches(plan, "stream-exec-watermark-assigner") > 1) {
            // Which rows are late would depend on the race between the sources, on stock Flink too.
            env.getConfig().set(PipelineOptions.AUTO_WATERMARK_INTERVAL, ONLY_AT_END_OF_INPUT);
        }
        for (SourceTestStep source : program.getSetupSourceTestSteps()) {
            List<Row> rows = new ArrayList<>(source.dataBeforeRestore);
            rows.addAll(source.dataAfterRestore);
            String id = TestValuesTableFactory.registerData(rows);
            source.apply(
                    env,
                    Map.of("connector", "values", "data-id", id, "runtime-source", "NewSource"));
        }
        for (SinkTestStep sink : program.getSetupSinkTestSteps()) {
            sink.apply(
                    env,
                    Map.of(
                            "connector",
                            "values",
                            "sink-insert-only",
                            "false",
                            "disable-lookup",
                            "true"));
        }
        for (ModelTestStep model : program.getSetupModelTestSteps()) {
            String id = TestValuesModelFactory.registerData(model.data);
            model.apply(env, Map.of("provider", "values", "data-id", id));
        }
        program.getSetupFunctionTestSteps().forEach(step -> step.apply(env));
        program.getSetupTemporalFunctionTestSteps().forEach(step -> step.apply(env));
        env.loadPlan(PlanReference.fromJsonString(plan)).execute().await();
        for (SinkTestStep sink : program.getSetupSinkTestSteps()) {
            assertThat(
                            sink.shouldTestChangelogData()
                                    ? TestValuesTableFactory.getRawResultsAsStrings(sink.name)
                                    : TestValuesTableFactory.getResultsAsStrings(sink.name))
                    .containsExactlyInAnyOrderElementsOf(sink.getExpectedAsStrings());
        }
    }
}

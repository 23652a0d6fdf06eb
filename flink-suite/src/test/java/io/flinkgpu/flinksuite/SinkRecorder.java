package io.flinkgpu.flinksuite;

import java.util.Map;
import java.util.TreeMap;
import org.apache.flink.table.planner.factories.TestValuesRuntimeFunctions;
import org.apache.flink.table.planner.factories.TestValuesTableFactory;
import org.junit.jupiter.api.extension.AfterTestExecutionCallback;
import org.junit.jupiter.api.extension.ExtensionContext;
import org.junit.platform.commons.support.ReflectionSupport;

/**
 * Records the contents of the sinks of Flink's {@code values} connector at the end of a test,
 * before the test's class clears them. It does so only for a test that has failed or is being
 * repeated on stock Flink.
 */
public final class SinkRecorder implements AfterTestExecutionCallback {
    private static volatile Map<String, TestResult.Sink> recorded = Map.of();

    /** Returns and clears the recorded sinks of the test that has just ended, by table name. */
    static Map<String, TestResult.Sink> take() {
        Map<String, TestResult.Sink> sinks = recorded;
        recorded = Map.of();
        return sinks;
    }

    @Override
    @SuppressWarnings("LockOnNonEnclosingClassLiteral")
    public void afterTestExecution(ExtensionContext context) throws Exception {
        if (context.getExecutionException().isEmpty() && !SuitePlannerFactory.usesStock()) {
            return;
        }
        Map<?, ?> results =
                (Map<?, ?>)
                        ReflectionSupport.tryToReadFieldValue(
                                        TestValuesRuntimeFunctions.class.getDeclaredField(
                                                "globalRawResult"),
                                        null)
                                .get();
        Map<String, TestResult.Sink> sinks = new TreeMap<>();
        // The connector's own lock: a job of a failed test may still be writing.
        synchronized (TestValuesTableFactory.class) {
            for (Object key : results.keySet()) {
                String table = (String) key;
                sinks.put(
                        table,
                        new TestResult.Sink(
                                TestValuesTableFactory.getRawResultsAsStrings(table),
                                TestValuesTableFactory.getResultsAsStrings(table).stream()
                                        .sorted()
                                        .toList()));
            }
        }
        recorded = sinks;
    }
}

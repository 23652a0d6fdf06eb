package io.flinkgpu.flinksuite;

import io.flinkgpu.sql.GpuOperators;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/**
 * What happened in one run of one of Flink's tests. {@link Verdict} says what that means.
 *
 * @param operators those that the test's plans had on the GPU, or none if no GPU operator started
 * @param message why the test failed or was skipped
 * @param mismatch the values of the assertion that failed, if one did
 * @param sinks what the tables of Flink's {@code values} connector held in the end
 * @param onStock the result of repeating a failed test with stock Flink's planner
 */
record TestResult(
        Name name,
        Status status,
        double seconds,
        Set<GpuOperators> operators,
        @Nullable String message,
        @Nullable Mismatch mismatch,
        Map<String, Sink> sinks,
        @Nullable TestResult onStock) {
    enum Status {
        PASSED,
        FAILED,
        SKIPPED
    }

    /**
     * @param test a method's name or a program's id; empty for a failure of the class itself
     * @param display JUnit's name, which shows the parameters
     * @param id JUnit's unique id
     */
    record Name(String className, String test, String display, String id) {
        static Name ofClass(String className) {
            return new Name(className, "", "", "");
        }

        /** The class's name behind the last part of its package, such as {@code sql.RankITCase}. */
        String shortClassName() {
            return className.replaceFirst(".*\\.(\\w+\\.\\w+)$", "$1");
        }

        /** As the command line and the list of differences have it. */
        String qualified() {
            return shortClassName() + (test.isEmpty() ? "" : "#" + test);
        }
    }

    /**
     * @param changelog the changes in the order of their arrival, one subtask after another
     * @param table the rows that the sink has made of those, sorted
     */
    record Sink(List<String> changelog, List<String> table) {}

    /** The result of a test that did not run to its end. */
    static TestResult of(Name name, Status status, String message) {
        return new TestResult(name, status, 0, Set.of(), message, null, Map.of(), null);
    }

    /** The name of a sink whose table has ended otherwise than in the run on stock Flink. */
    Optional<String> tableUnlikeStock() {
        Map<String, Sink> stock = onStock == null ? Map.of() : onStock.sinks;
        return sinks.keySet().stream()
                .filter(
                        sink ->
                                !stock.containsKey(sink)
                                        || !stock.get(sink).table.equals(sinks.get(sink).table))
                .findFirst();
    }

    TestResult withStockRun(TestResult stock) {
        return new TestResult(name, status, seconds, operators, message, mismatch, sinks, stock);
    }
}

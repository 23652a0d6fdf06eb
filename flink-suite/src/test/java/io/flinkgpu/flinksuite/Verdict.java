package io.flinkgpu.flinksuite;

import io.flinkgpu.flinksuite.TestResult.Status;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;

/**
 * What a test's result means for the suite.
 *
 * @param reason why the test differs or was skipped, or why no listed reason explains its failure
 */
record Verdict(Kind kind, String reason) {
    enum Kind {
        PASSED,
        /** The test failed, but only in the way that its listed reason allows. */
        DIFFERS_AS_LISTED,
        SKIPPED,
        FAILED
    }

    static final String NEEDS_SAVEPOINT =
            "without its savepoint, the restore test fails on stock Flink too";

    /**
     * Judges a test's result.
     *
     * @param listed the ways in which the test may differ
     */
    static Verdict of(TestResult result, List<AllowedDifference> listed) {
        if (result.status() == Status.PASSED) {
            return new Verdict(Kind.PASSED, "");
        } else if (result.status() == Status.SKIPPED) {
            return new Verdict(Kind.SKIPPED, String.valueOf(result.message()));
        } else if (needsSavepoint(result)) {
            return new Verdict(Kind.SKIPPED, NEEDS_SAVEPOINT);
        }
        List<String> objections = new ArrayList<>();
        for (AllowedDifference difference : listed) {
            DifferenceReason reason = difference.reason();
            Optional<String> objection = difference.objectionTo(result);
            if (objection.isEmpty()) {
                return new Verdict(Kind.DIFFERS_AS_LISTED, reason.description());
            }
            objections.add("It is listed as " + reason.key() + ", but " + objection.get() + ".");
        }
        if (result.onStock() != null && result.onStock().status() == Status.FAILED) {
            objections.add("It has failed on stock Flink too.");
        }
        return new Verdict(Kind.FAILED, String.join(" ", objections));
    }

    /**
     * Returns whether this is a restore test in which stock Flink misses the expected rows too, and
     * ends with the same tables as flink-gpu. The tables of a processing-time test are not
     * compared.
     */
    private static boolean needsSavepoint(TestResult result) {
        TestResult stock = result.onStock();
        return result.mismatch() != null
                && stock != null
                && stock.mismatch() != null
                && RestorePrograms.isRestoreTest(TestCatalog.load(result.name().className()))
                && (result.name().test().endsWith("proc-time")
                        || result.sinkDifferingFromStock().isEmpty());
    }
}

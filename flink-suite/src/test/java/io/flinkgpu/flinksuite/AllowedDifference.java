package io.flinkgpu.flinksuite;

import java.util.Optional;

/**
 * One way in which a test in {@code expected-differences.txt} is allowed to fail.
 *
 * @param rows a regular expression for the allowed results, if the reason {@link
 *     DifferenceReason#needsRows}
 */
record AllowedDifference(DifferenceReason reason, String rows) {
    /** Returns why this difference does not explain a test's failure, or empty if it does. */
    Optional<String> objectionTo(TestResult result) {
        return result.mismatch() == null
                ? Optional.of("it did not fail by comparing two values")
                : reason.objectionTo(result, rows);
    }
}

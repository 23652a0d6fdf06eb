package io.flinkgpu.flinksuite;

import java.util.Optional;

/**
 * One way in which a listed test may fail.
 *
 * @param rows a regular expression for the test's other results, for a reason that {@link
 *     Reason#needsRows}
 */
record Difference(Reason reason, String rows) {
    /** Why this does not explain a test's failure, or empty if it does. */
    Optional<String> objectionTo(TestResult result) {
        return result.mismatch() == null
                ? Optional.of("it did not fail by comparing two values")
                : reason.objectionTo(result, rows);
    }
}

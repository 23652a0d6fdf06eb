package io.flinkgpu.flinksuite;

import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;

/**
 * A way in which flink-gpu's results may differ from those that one of Flink's tests expects. Each
 * has a check, so that listing a test excuses only that difference.
 */
enum DifferenceReason {
    SAME_TABLE("other intermediate updates, in a valid changelog that ends in the same table") {
        @Override
        Optional<String> objectionTo(TestResult result, String listedRows) {
            Mismatch mismatch = result.mismatch();
            // Flink's test sinks throw when a row is retracted that they do not hold, so a job that
            // has reached its assertion has sent its changes in a valid order.
            TestResult stock = result.onStock();
            if (stock == null
                    || (stock.status() != TestResult.Status.PASSED && stock.mismatch() == null)) {
                return Optional.of("its run on stock Flink did not reach an assertion");
            }
            Optional<String> differingTable = result.sinkDifferingFromStock();
            if (differingTable.isPresent()) {
                return Optional.of(
                        "the table " + differingTable.get() + " differs from that on stock Flink");
            }
            // Upserts cannot be folded without their key. But the sink has applied them, and its
            // table was compared above.
            if (assertedSink(result).isPresent()) {
                return Optional.empty();
            }
            // A test may assert just that a sink's changelog has some kind of change.
            if (!result.sinks().isEmpty() && mismatch.expected().equals(List.of("true"))) {
                return Optional.empty();
            }
            Optional<Map<String, Integer>> expected = PrintedChangelog.fold(mismatch.expected());
            Optional<Map<String, Integer>> actual = PrintedChangelog.fold(mismatch.actual());
            if (expected.isEmpty() || actual.isEmpty()) {
                return Optional.of("the assertion is not about a changelog");
            }
            return objectUnless(actual.equals(expected), "the changelog ends in a different table");
        }
    },

    ECHOED_UPDATES("a function echoes a changelog with other updates that ends in the same table") {
        @Override
        Optional<String> objectionTo(TestResult result, String listedRows) {
            Optional<Map<String, String>> table =
                    PrintedChangelog.applyEchoed(result.mismatch().actual());
            if (table.isEmpty()) {
                return Optional.of("its rows echo no valid changelog");
            }
            return objectUnless(
                    table.equals(PrintedChangelog.applyEchoed(result.mismatch().expected())),
                    "the echoed changelog ends in a different table");
        }
    },

    ARRIVAL_ORDER("a result that stock Flink gives too, for another order of arrival") {
        @Override
        Optional<String> objectionTo(TestResult result, String listedRows) {
            List<String> rows =
                    assertedSink(result)
                            .map(TestResult.Sink::table)
                            .orElse(result.mismatch().actual());
            String sorted = String.join(" ", rows.stream().sorted().toList());
            return objectUnless(sorted.matches(listedRows), "its result is " + sorted);
        }
    },

    FLOATING_POINT("a floating-point sum is added in another order") {
        @Override
        Optional<String> objectionTo(TestResult result, String listedRows) {
            Mismatch mismatch = result.mismatch();
            List<String> unmatched = new ArrayList<>(mismatch.actual());
            for (String expected : mismatch.expected()) {
                Optional<String> match =
                        unmatched.stream().filter(actual -> isClose(expected, actual)).findFirst();
                if (match.isEmpty()) {
                    return Optional.of("no row is close to " + expected);
                }
                unmatched.remove(match.get());
            }
            return objectUnless(unmatched.isEmpty(), "it has the further rows " + unmatched);
        }
    };

    private static final Pattern FRACTION = Pattern.compile("\\d+\\.\\d+(E-?\\d+)?");

    /**
     * The relative tolerance: a few hundred units in the last place of a DOUBLE. The tests add a
     * few dozen values.
     */
    private static final double TOLERANCE = 1e-13;

    private final String description;

    DifferenceReason(String description) {
        this.description = description;
    }

    /** Returns this reason's name in {@code expected-differences.txt}. */
    String key() {
        return name().toLowerCase(Locale.ROOT).replace('_', '-');
    }

    String description() {
        return description;
    }

    /** Returns whether an entry with this reason must also give the allowed rows. */
    boolean needsRows() {
        return this == ARRIVAL_ORDER;
    }

    /** Returns why this reason does not explain a test's mismatch, or empty if it does. */
    abstract Optional<String> objectionTo(TestResult result, String listedRows);

    private static Optional<String> objectUnless(boolean holds, String objection) {
        return holds ? Optional.empty() : Optional.of(objection);
    }

    /** Returns the sink whose changelog the failed assertion compared, if there is one. */
    private static Optional<TestResult.Sink> assertedSink(TestResult result) {
        return result.sinks().values().stream()
                .filter(sink -> sameElements(sink.changelog(), result.mismatch().actual()))
                .findFirst();
    }

    private static boolean sameElements(List<String> left, List<String> right) {
        return left.stream().sorted().toList().equals(right.stream().sorted().toList());
    }

    /** Returns whether two rows are equal except for the last digits of their fractions. */
    private static boolean isClose(String expected, String actual) {
        if (!FRACTION.matcher(expected)
                .replaceAll("0.0")
                .equals(FRACTION.matcher(actual).replaceAll("0.0"))) {
            return false;
        }
        double[] left = fractionsOf(expected);
        double[] right = fractionsOf(actual);
        for (int index = 0; index < left.length; index++) {
            if (Math.abs(left[index] - right[index]) > TOLERANCE * left[index]) {
                return false;
            }
        }
        return true;
    }

    private static double[] fractionsOf(String row) {
        return FRACTION.matcher(row)
                .results()
                .map(MatchResult::group)
                .mapToDouble(Double::parseDouble)
                .toArray();
    }
}

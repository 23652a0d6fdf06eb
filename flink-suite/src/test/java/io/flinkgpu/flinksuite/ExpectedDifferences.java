package io.flinkgpu.flinksuite;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiPredicate;

/** The parsed {@code expected-differences.txt}. The header of that file describes its format. */
final class ExpectedDifferences {
    static final String FILE = "expected-differences.txt";

    /**
     * One line of the file.
     *
     * @param test empty for all tests of the class
     */
    private record Entry(
            String shortClassName,
            String test,
            AllowedDifference difference,
            boolean anyBatchSize) {}

    private final List<Entry> entries = new ArrayList<>();

    /**
     * Parses the lines of the file.
     *
     * @param exists tests whether a class of a short name has a test of a name
     * @throws IllegalArgumentException if a line is malformed or names no test
     */
    ExpectedDifferences(List<String> lines, BiPredicate<String, String> exists) {
        for (String line : lines) {
            String[] columns = line.split("\\s+", 4);
            if (columns.length < 3 || !List.of("large", "any").contains(columns[2])) {
                throw refusal(line, "is not of the form TEST REASON large|any [ROWS]");
            }
            String[] name = (columns[0] + "#").split("#", -1);
            if (!exists.test(name[0], name[1])) {
                throw refusal(line, "names none of Flink's tests");
            }
            DifferenceReason reason =
                    Arrays.stream(DifferenceReason.values())
                            .filter(known -> known.key().equals(columns[1]))
                            .findAny()
                            .orElseThrow(() -> refusal(line, "gives no known reason"));
            if (reason.needsRows() != (columns.length == 4)) {
                throw refusal(line, reason.needsRows() ? "lacks its rows" : "has too many columns");
            }
            String rows = reason.needsRows() ? columns[3] : "";
            entries.add(
                    new Entry(
                            name[0],
                            name[1],
                            new AllowedDifference(reason, rows),
                            columns[2].equals("any")));
        }
    }

    private static IllegalArgumentException refusal(String line, String fault) {
        return new IllegalArgumentException(
                String.format("The line \"%s\" of %s %s.", line, FILE, fault));
    }

    /**
     * Returns the differences that a test is allowed. With batches of one row, only the entries
     * marked {@code any} apply.
     */
    List<AllowedDifference> allowedFor(TestResult.Name name, boolean singleRows) {
        return entries.stream()
                .filter(entry -> entry.shortClassName.equals(name.shortClassName()))
                .filter(entry -> entry.test.isEmpty() || entry.test.equals(name.test()))
                .filter(entry -> entry.anyBatchSize || !singleRows)
                .map(Entry::difference)
                .toList();
    }
}

package io.flinkgpu.flinksuite;

import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.TreeMap;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/**
 * Reads the changelogs that Flink's tests print, such as {@code -U[a, 1]} or {@code (false,a,1)}.
 */
final class PrintedChangelog {
    private static final Pattern CHANGE =
            Pattern.compile(
                    "(?<kind>\\+I|-U|\\+U|-D|\\(true,|\\(false,)(?<row>.*)", Pattern.DOTALL);

    /**
     * Matches a function's result that echoes its input row, such as {@code +I[Bob, {-U[Bob, 1]}]}.
     */
    private static final Pattern ECHO =
            Pattern.compile(".*\\{(?<sign>[-+])[IUD]\\[(?<row>(?<key>[^,]*)[^]]*)].*");

    private PrintedChangelog() {}

    /**
     * Applies the changes that these results echo, in order, to a table whose key is its first
     * column.
     *
     * @return the rows by key; or empty if a result echoes no change, or retracts a row that is
     *     absent
     */
    static Optional<Map<String, String>> applyEchoed(List<String> results) {
        Map<String, String> table = new TreeMap<>();
        for (String result : results) {
            Matcher change = ECHO.matcher(result);
            if (!change.matches()) {
                return Optional.empty();
            } else if (change.group("sign").equals("+")) {
                table.put(change.group("key"), change.group("row"));
            } else if (!table.remove(change.group("key"), change.group("row"))) {
                return Optional.empty();
            }
        }
        return Optional.of(table);
    }

    /**
     * Returns each row's net count: its insertions minus its retractions. Rows with a count of zero
     * are omitted. The order is ignored, since many tests sort their changes.
     *
     * @return empty if an element is not a change
     */
    static Optional<Map<String, Integer>> fold(List<String> changes) {
        Map<String, Integer> counts = new TreeMap<>();
        for (String change : changes) {
            Matcher parts = CHANGE.matcher(change);
            if (!parts.matches()) {
                return Optional.empty();
            }
            String kind = parts.group("kind");
            int sign = kind.startsWith("-") || kind.equals("(false,") ? -1 : 1;
            counts.merge(parts.group("row"), sign, Integer::sum);
        }
        counts.values().removeIf(count -> count == 0);
        return Optional.of(counts);
    }
}

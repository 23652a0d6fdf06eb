package io.flinkgpu.benchmarks.jobs;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.examples.Haversine;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.utils.EncodingUtils;
import org.apache.flink.types.Row;
import org.apache.flink.util.CloseableIterator;

/**
 * The data set of the function benchmarks: pairs of points on the earth. It also loads the example
 * functions that compute their distance.
 */
final class HaversinePoints {
    static final List<String> NAMES = List.of("lat1", "lon1", "lat2", "lon2");
    static final String COLUMNS = "lat1 DOUBLE, lon1 DOUBLE, lat2 DOUBLE, lon2 DOUBLE";
    static final String ARGUMENTS = "(lat1, lon1, lat2, lon2)";

    /** On average, one value in this many is NULL. */
    static final int NULL_ONE_IN = 20;

    /**
     * The relative tolerance of a sum, which depends on the order of its terms and on the library
     * that computes the sines.
     */
    private static final double TOLERANCE = 1e-9;

    private static final int DIGITS = 100_000;

    private HaversinePoints() {}

    static String event(long number) {
        SplittableRandom random = new SplittableRandom(number);
        StringBuilder json = new StringBuilder(80);
        for (String name : NAMES) {
            json.append(json.isEmpty() ? "{\"" : ",\"").append(name).append("\":");
            if (random.nextInt(NULL_ONE_IN) == 0) {
                json.append("null");
            } else {
                int point =
                        json.append(random.nextBoolean() ? "-" : "")
                                .append(random.nextInt(name.startsWith("lat") ? 90 : 180))
                                .length();
                json.append(DIGITS + random.nextInt(DIGITS)).setCharAt(point, '.');
            }
        }
        return json.append('}').toString();
    }

    /** Writes the Python examples into a folder, and returns the statement that loads them. */
    static String loadModule(Path folder) throws IOException {
        List<String> files = new ArrayList<>();
        for (String name : List.of("haversine.py", "geo.py")) {
            files.add(unpack(Haversine.class, name, folder).toString());
        }
        return "LOAD MODULE gpu WITH ('python.files' = '"
                + EncodingUtils.escapeSingleQuotes(String.join(";", files))
                + "')";
    }

    /** Copies a resource from the package of the class {@code beside} into the folder. */
    static Path unpack(Class<?> beside, String name, Path folder) throws IOException {
        try (InputStream content = requireNonNull(beside.getResourceAsStream(name), name)) {
            return Files.write(folder.resolve(name), content.readAllBytes());
        }
    }

    /**
     * Returns a query for the count and the sum of a function's distances over the table {@code
     * points}.
     */
    static String totalsQuery(String function) {
        return "SELECT COUNT(km), SUM(km) FROM (SELECT "
                + function
                + ARGUMENTS
                + " AS km FROM points)";
    }

    record Totals(long count, double sum) {
        static Totals of(TableEnvironment tables, String function) throws Exception {
            Row last = Row.of(0L, 0.0);
            try (CloseableIterator<Row> rows = tables.executeSql(totalsQuery(function)).collect()) {
                while (rows.hasNext()) {
                    last = rows.next();
                }
            }
            return new Totals(
                    last.<Long>getFieldAs(0), requireNonNullElse(last.<Double>getFieldAs(1), 0.0));
        }

        void checkAgainst(Totals expected, String function) {
            checkState(
                    count == expected.count
                            && Math.abs(sum - expected.sum) <= TOLERANCE * expected.sum,
                    "The results differ, so there is no figure: %s gave %s in place of %s.",
                    function,
                    this,
                    expected);
        }
    }
}

package io.flinkgpu.tools.profile;

import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.tools.common.TextTable;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.LongSummaryStatistics;
import java.util.Map;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;

/** Prints a {@link JobProfile}. */
@Internal
public final class ProfileTable {
    private ProfileTable() {}

    /**
     * Prints a row for each operator, with each stage in percent of its thread's time, and then a
     * sentence that names the bottleneck.
     */
    public static void print(JobProfile profile, PrintWriter out) {
        if (profile.times().isEmpty()) {
            out.println("No operator of this job is flink-gpu's, so it has no stages.");
            return;
        }
        List<String> headings = new ArrayList<>(List.of("thread", "operator"));
        Stream.of(Stage.values()).forEach(stage -> headings.add(stage.key() + " %"));
        headings.addAll(List.of("subtasks", "least busy ms", "most busy ms"));
        TextTable table = new TextTable(headings.toArray(String[]::new));
        profile.splitBy(StageTime::thread)
                .forEach(
                        (name, thread) -> {
                            Map<String, JobProfile> operators = thread.splitBy(StageTime::operator);
                            operators.forEach(
                                    (operator, part) ->
                                            table.add(row(name, operator, part, thread)));
                            if (operators.size() > 1) {
                                table.add(row(name, "all", thread, thread));
                            }
                        });
        table.print(out);
        profile.bottleneck().ifPresent(limit -> out.println(limit.sentence()));
    }

    private static List<String> row(
            String name, String operator, JobProfile part, JobProfile thread) {
        List<String> cells = new ArrayList<>(List.of(name, operator));
        for (Stage stage : Stage.values()) {
            cells.add(
                    String.format(
                            Locale.ROOT,
                            "%.1f",
                            100.0 * part.millis(stage) / Math.max(1, thread.millis())));
        }
        LongSummaryStatistics busy =
                part.splitBy(StageTime::subtask).values().stream()
                        .mapToLong(JobProfile::busyMillis)
                        .summaryStatistics();
        LongStream.of(busy.getCount(), busy.getMin(), busy.getMax())
                .forEach(figure -> cells.add(String.format(Locale.ROOT, "%,d", figure)));
        return cells;
    }
}

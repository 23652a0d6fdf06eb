package io.flinkgpu.tools.profile;

import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.testing.JobMetrics;
import io.flinkgpu.testing.LocalFlink;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Comparator;
import java.util.EnumMap;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.JobID;

/**
 * Where the threads of a job have spent their time.
 *
 * @param times from the source to the sink; none for a job of stock Flink
 */
@Internal
public record Profile(List<StageTime> times) {
    public static final Profile NONE = new Profile(List.of());

    /** A thread that works less than this share of its time holds nothing up. */
    private static final double LIMITING = 0.5;

    /**
     * The busiest thread of any subtask, and its longest stage.
     *
     * @param busy the share of its time in which it did not wait
     * @param shares that of each stage, over all its operators
     * @param operator the one that it spent most of that stage on
     */
    public record Limit(
            String thread,
            int subtask,
            double busy,
            Map<Stage, Double> shares,
            Stage stage,
            String operator) {
        public String sentence() {
            return String.format(
                    Locale.ROOT,
                    "%s %s, mostly in %s. Subtask %d of %s works %.0f%% of its time, and spends"
                            + " %.0f%% on that.%s",
                    busy < LIMITING
                            ? "No stage limits the job, which mostly waits. The longest is"
                            : "The job is limited by",
                    stage.description(),
                    operator,
                    subtask,
                    thread,
                    100 * busy,
                    100 * shares.getOrDefault(stage, 0.0),
                    includesStock()
                            ? " It includes the stock operators that are chained there."
                            : "");
        }

        private boolean includesStock() {
            return operator.startsWith(stage == Stage.WRITE ? "GpuToRows" : "GpuFromRows")
                    && (stage == Stage.WRITE || stage == Stage.READ);
        }
    }

    /** Of a job that runs or has ended. */
    public static Profile of(LocalFlink flink, JobID job) {
        List<JobMetrics.Timed> metrics = JobMetrics.stages(job);
        List<StageTime> times = new ArrayList<>();
        Map<String, String> names = new HashMap<>();
        int task = 0;
        for (String id : flink.tasks(job)) {
            task++;
            List<JobMetrics.Timed> own =
                    metrics.stream()
                            .filter(metric -> metric.task().equals(id))
                            .sorted(Comparator.comparingInt(metric -> metric.time().position()))
                            .toList();
            for (JobMetrics.Timed metric : own) {
                String name =
                        names.computeIfAbsent(
                                metric.operatorId() + metric.fetcher(),
                                first ->
                                        free(
                                                metric.operator()
                                                        + (metric.fetcher() ? " (fetcher)" : ""),
                                                names.values()));
                times.add(
                        new StageTime(
                                (metric.fetcher() ? "fetcher " : "task ") + task,
                                name,
                                metric.subtask(),
                                metric.time().stage(),
                                metric.time().getValue()));
            }
        }
        return new Profile(times);
    }

    private static String free(String name, Collection<String> taken) {
        String free = name;
        for (int number = 2; taken.contains(free); number++) {
            free = name + " #" + number;
        }
        return free;
    }

    /** The parts that agree in something, in order. */
    public <K> Map<K, Profile> by(Function<StageTime, K> key) {
        return times.stream()
                .collect(
                        Collectors.groupingBy(
                                key,
                                LinkedHashMap::new,
                                Collectors.collectingAndThen(Collectors.toList(), Profile::new)));
    }

    public long millis() {
        return times.stream().mapToLong(StageTime::millis).sum();
    }

    public long millis(Stage stage) {
        return times.stream()
                .filter(time -> time.stage() == stage)
                .mapToLong(StageTime::millis)
                .sum();
    }

    public long busyMillis() {
        return millis() - millis(Stage.WAIT);
    }

    /** Each stage's share of all the time here. */
    public Map<Stage, Double> shares() {
        Map<Stage, Double> shares = new EnumMap<>(Stage.class);
        for (Stage stage : Stage.values()) {
            shares.put(stage, (double) millis(stage) / Math.max(1, millis()));
        }
        return shares;
    }

    /** Empty if no operator of ours has done any work. */
    public Optional<Limit> limit() {
        // By time and not by share, since a subtask that ends early holds nothing up.
        return by(time -> List.of(time.thread(), time.subtask())).values().stream()
                .filter(thread -> thread.busyMillis() > 0)
                .max(Comparator.comparingLong(Profile::busyMillis))
                .map(Profile::asLimit);
    }

    private Limit asLimit() {
        Stage stage =
                Stream.of(Stage.values())
                        .filter(each -> each != Stage.WAIT)
                        .max(Comparator.comparingLong(this::millis))
                        .orElseThrow();
        StageTime longest =
                times.stream()
                        .filter(time -> time.stage() == stage)
                        .max(Comparator.comparingLong(StageTime::millis))
                        .orElseThrow();
        return new Limit(
                longest.thread(),
                longest.subtask(),
                (double) busyMillis() / millis(),
                shares(),
                stage,
                longest.operator());
    }
}

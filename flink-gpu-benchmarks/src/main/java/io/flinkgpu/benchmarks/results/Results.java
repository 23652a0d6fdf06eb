package io.flinkgpu.benchmarks.results;

import static java.util.Comparator.comparing;
import static java.util.Comparator.comparingInt;
import static java.util.Comparator.comparingLong;

import java.time.Instant;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.stream.Collectors;

/**
 * Selects and groups the runs that a report shows. It pairs flink-gpu's runs with stock Flink's of
 * the same series, and keeps the latest series for each query and set of conditions.
 */
final class Results {
    private record Key(Instant series, Run.Query query, Conditions conditions) {}

    private static final Comparator<Group> LARGEST_FIRST =
            comparingInt((Group group) -> group.withSpeedUp().size())
                    .thenComparingInt(group -> group.results().size())
                    .thenComparing(Group::latest)
                    .reversed();

    private final List<Result> all = new ArrayList<>();
    private final List<Result> latest;
    private final List<Result> swept;
    private final QueryNames names;

    Results(List<Run> runs) {
        Map<Key, List<Run>> repeats =
                by(runs, run -> new Key(run.series(), run.query(), Conditions.of(run)));
        repeats.forEach(
                (key, members) -> {
                    Key onStock = new Key(key.series(), key.query(), key.conditions().onStock());
                    List<Run> stock =
                            key.conditions().setup().isStock() ? null : repeats.get(onStock);
                    all.add(new Result(members, stock == null ? null : new Result(stock, null)));
                });
        latest = ofLatestSeries(all, Result::conditions);
        swept = ofLatestSeries(partsOfSweeps(), Results::anyBatchSize);
        names = new QueryNames(runs.stream().map(Run::query).toList());
    }

    QueryNames names() {
        return names;
    }

    /** Returns flink-gpu's throughput results, which are those over a preloaded topic. */
    List<Group> speeds() {
        return groups(result -> !result.isStock() && !result.conditions().isSteady());
    }

    /** Returns flink-gpu's results at a steady rate, with all batch sizes in one group. */
    List<Group> latencies() {
        return groups(
                filter(latest, result -> !result.isStock() && result.conditions().isSteady()),
                Results::anyBatchSize);
    }

    /** Returns stock Flink's results that are not paired with any of flink-gpu's. */
    List<Group> stockAlone() {
        Set<Result> paired = latest.stream().map(Result::stock).collect(Collectors.toSet());
        return groups(result -> result.isStock() && !paired.contains(result));
    }

    List<Group> profiled() {
        return groups(result -> result.median().profile().millis() > 0);
    }

    /**
     * Returns each query's results from the latest series that ran it with several batch sizes. A
     * curve never mixes series, since it would then also show whatever else changed between them.
     */
    List<Group> sweeps() {
        return groups(swept, Results::anyBatchSize);
    }

    private List<Result> partsOfSweeps() {
        return by(all, result -> new Key(result.series(), result.query(), anyBatchSize(result)))
                .values()
                .stream()
                .filter(sizes -> sizes.size() > 1)
                .flatMap(List::stream)
                .toList();
    }

    private List<Group> groups(Predicate<Result> wanted) {
        return groups(filter(latest, wanted), Result::conditions);
    }

    private List<Group> groups(List<Result> results, Function<Result, Conditions> conditions) {
        Comparator<Result> order =
                comparingInt((Result result) -> names.position(result.query()))
                        .thenComparing(comparingLong(Result::batchBytes));
        return by(results, conditions).entrySet().stream()
                .map(members -> new Group(members.getKey(), members.getValue().stream().sorted(order).toList()))
                .sorted(LARGEST_FIRST)
                .toList();
    }

    private static List<Result> ofLatestSeries(
            List<Result> results, Function<Result, Conditions> conditions) {
        List<Result> kept = new ArrayList<>();
        for (List<Result> members :
                by(results, result -> List.of(result.query(), conditions.apply(result))).values()) {
            Instant series = Collections.max(members, comparing(Result::series)).series();
            kept.addAll(filter(members, result -> result.series().equals(series)));
        }
        return kept;
    }

    private static Conditions anyBatchSize(Result result) {
        return result.conditions().withAnyBatchSize();
    }

    private static List<Result> filter(List<Result> results, Predicate<Result> wanted) {
        return results.stream().filter(wanted).toList();
    }

    /** Groups the values by key, in the order in which the keys first occur. */
    static <K, T> Map<K, List<T>> by(List<T> values, Function<T, K> key) {
        return values.stream()
                .collect(Collectors.groupingBy(key, LinkedHashMap::new, Collectors.toList()));
    }
}

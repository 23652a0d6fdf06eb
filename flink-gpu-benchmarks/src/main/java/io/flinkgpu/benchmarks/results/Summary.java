package io.flinkgpu.benchmarks.results;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.tools.common.TextTable;
import java.io.PrintWriter;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;

/** Prints the median runs of flink-gpu beside stock Flink's, as text for a terminal. */
@Internal
public final class Summary {
    private Summary() {}

    public static void print(List<Run> runs, PrintWriter out) {
        Results results = new Results(runs);
        for (Group group : results.speeds()) {
            if (!group.withSpeedUp().isEmpty()) {
                printTitle(group, out);
                printRatios(group, out);
            }
        }
        for (Group group : results.latencies()) {
            printTitle(group, out);
            printLatencies(group, out);
        }
    }

    private static void printTitle(Group group, PrintWriter out) {
        out.println();
        out.println(group.conditions().title() + ", " + group.conditions().encoding() + ":");
    }

    private static void printRatios(Group group, PrintWriter out) {
        TextTable table =
                new TextTable(
                        "query",
                        "stock events/s",
                        "events/s",
                        "ratio",
                        "stock CPU s per million",
                        "CPU s per million",
                        "limit");
        for (Result result : group.withSpeedUp()) {
            Run stock = requireNonNull(result.stock()).median();
            Run run = result.median();
            table.add(
                    List.of(
                            result.query().name(),
                            Figures.whole(stock.eventsPerSecond()),
                            Figures.whole(run.eventsPerSecond()),
                            Figures.fixed(result.speedUp(), 2),
                            Figures.fixed(stock.cpuSecondsPerMillion(), 2),
                            Figures.fixed(run.cpuSecondsPerMillion(), 2),
                            run.profile()
                                    .limit()
                                    .map(limit -> limit.stage().key() + " in " + limit.operator())
                                    .orElse("none")));
        }
        table.print(out);
        out.println("Geometric mean of the ratios: " + Figures.fixed(group.geometricMean(), 2));
        String tooShort =
                group.withSpeedUp().stream()
                        .filter(Result::isTooShort)
                        .map(result -> result.query().name())
                        .collect(Collectors.joining(", "));
        if (!tooShort.isEmpty()) {
            out.printf(
                    "Too short for a fair figure: %s. %s Raise --events.%n",
                    tooShort, Fairness.rule());
        }
    }

    private static void printLatencies(Group group, PrintWriter out) {
        TextTable table =
                new TextTable(
                        "query", "side", "batch", "median ms", "p99 ms", "highest ms", "quiet ms");
        group.results().stream()
                .flatMap(ours -> Stream.concat(Stream.ofNullable(ours.stock()), Stream.of(ours)))
                .distinct()
                .map(Summary::latencies)
                .forEach(table::add);
        table.print(out);
    }

    private static List<String> latencies(Result result) {
        return List.of(
                result.query().name(),
                result.conditions().setup().engine(),
                result.isStock() ? "" : Figures.bytes(result.batchBytes()),
                Figures.whole(result.latency(Run.Latency::median)),
                Figures.whole(result.latency(Run.Latency::p99)),
                Figures.whole(result.latency(Run.Latency::highest)),
                Figures.whole(result.latency(Run.Latency::quiet)));
    }
}

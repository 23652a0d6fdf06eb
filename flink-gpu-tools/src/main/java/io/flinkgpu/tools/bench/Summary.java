package io.flinkgpu.tools.bench;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.tools.TextTable;
import io.flinkgpu.tools.bench.results.Fairness;
import io.flinkgpu.tools.bench.results.Run;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.ToDoubleFunction;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.configuration.MemorySize;

/** Prints the medians of a {@link Series}, and what a reader must know to judge them. */
final class Summary {

    private record Group(Run.DataSet data, Run.Setup setup) {}

    private final Report report;

    /** For each query, the median run. */
    private final Map<Group, Map<Run.Query, Run>> medians;

    Summary(List<Run> runs, Report report) {
        this.report = report;
        this.medians =
                runs.stream()
                        .collect(
                                Collectors.groupingBy(
                                        run -> new Group(run.data(), run.setup()),
                                        LinkedHashMap::new,
                                        Collectors.groupingBy(
                                                Run::query,
                                                LinkedHashMap::new,
                                                Collectors.collectingAndThen(
                                                        Collectors.toList(), Run::median))));
    }

    static String describe(Run.Setup setup) {
        return (setup.isStock() ? "stock Flink" : setup.engine())
                + " (parallelism "
                + setup.parallelism()
                + (setup.isStock() ? "" : ", batches of " + new MemorySize(setup.batchBytes()))
                + (setup.stateBudget().isEmpty() ? "" : ", state " + setup.stateBudget())
                + ")";
    }

    void print() {
        medians.forEach(
                (group, runs) -> {
                    Map<Run.Query, Run> stock =
                            medians.getOrDefault(
                                    new Group(group.data(), group.setup().onStock()), Map.of());
                    List<Run> compared =
                            runs.values().stream()
                                    .filter(run -> stock.containsKey(run.query()))
                                    .toList();
                    if (!group.setup().isStock() && !compared.isEmpty()) {
                        report.line(
                                "%n%s as %s with compression %s, on %s:",
                                group.data().name(),
                                group.data().format(),
                                group.data().compression(),
                                describe(group.setup()));
                        UnaryOperator<Run> onStock = run -> requireNonNull(stock.get(run.query()));
                        if (group.setup().rate() > 0) {
                            latencies(compared, onStock);
                        } else {
                            ratios(compared, onStock);
                        }
                    }
                });
    }

    private void ratios(List<Run> runs, UnaryOperator<Run> onStock) {
        ToDoubleFunction<Run> ratio =
                run -> run.eventsPerSecond() / onStock.apply(run).eventsPerSecond();
        TextTable table =
                new TextTable(
                        "query",
                        "stock events/s",
                        "events/s",
                        "ratio",
                        "stock CPU s per million",
                        "CPU s per million",
                        "limit");
        for (Run run : runs) {
            Run stock = onStock.apply(run);
            table.add(
                    Report.cells(
                            "%s|%,.0f|%,.0f|%.2f|%.2f|%.2f|%s",
                            run.query().name().replace('|', ' '),
                            stock.eventsPerSecond(),
                            run.eventsPerSecond(),
                            ratio.applyAsDouble(run),
                            stock.cpuSecondsPerMillion(),
                            run.cpuSecondsPerMillion(),
                            run.profile()
                                    .limit()
                                    .map(limit -> limit.stage().key() + " in " + limit.operator())
                                    .orElse("none")));
        }
        report.table(table);
        report.line(
                "Geometric mean of the ratios: %.2f",
                Math.exp(runs.stream().mapToDouble(ratio).map(Math::log).average().orElseThrow()));
        List<String> tooShort =
                runs.stream()
                        .filter(
                                run ->
                                        !Fairness.isFair(run)
                                                || !Fairness.isFair(onStock.apply(run)))
                        .map(run -> run.query().name())
                        .toList();
        if (!tooShort.isEmpty()) {
            report.line(
                    "Too short for a fair figure: %s. %s Raise --events.",
                    String.join(", ", tooShort), Fairness.rule());
        }
    }

    private void latencies(List<Run> runs, UnaryOperator<Run> onStock) {
        TextTable table =
                new TextTable(
                        "query",
                        "side",
                        "offered events/s",
                        "median ms",
                        "p99 ms",
                        "highest ms",
                        "quiet ms");
        runs.stream()
                .flatMap(run -> Stream.of(onStock.apply(run), run))
                .forEach(
                        run -> {
                            Run.Latency latency = requireNonNull(run.latency());
                            table.add(
                                    Report.cells(
                                            "%s|%s|%,d|%d|%d|%d|%d",
                                            run.query().name(),
                                            run.setup().engine(),
                                            run.setup().rate(),
                                            latency.median(),
                                            latency.p99(),
                                            latency.highest(),
                                            latency.quiet()));
                        });
        report.table(table);
    }
}

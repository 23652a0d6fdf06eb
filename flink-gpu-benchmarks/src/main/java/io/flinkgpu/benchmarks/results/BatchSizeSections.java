package io.flinkgpu.benchmarks.results;

import io.flinkgpu.benchmarks.results.BatchSizeChart.Curve;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;

/**
 * The report's sections on throughput and on latency against the batch size, with a chart for each
 * query.
 */
final class BatchSizeSections {
    private static final List<Curve> THROUGHPUT =
            List.of(new Curve("flink-gpu", "primary", Run::eventsPerSecond));
    private static final List<Curve> LATENCY =
            List.of(
                    new Curve("median", "primary", run -> Result.latency(run, Run.Latency::median)),
                    new Curve("p99", "secondary", run -> Result.latency(run, Run.Latency::p99)));

    private BatchSizeSections() {}

    static Section throughput(Results results) {
        return new Section(
                "throughput",
                "Throughput against batch size",
                "Each curve is from the latest command with several batch sizes. An upright line"
                        + " spans the repeated runs.",
                "No command has read a full topic with several batch sizes. Add --batch-size"
                        + " 4m,16m,32m.",
                articles(
                        results,
                        false,
                        sizes ->
                                new BatchSizeChart(sizes, THROUGHPUT, "events/s", Figures::brief)));
    }

    static Section latency(Results results) {
        return new Section(
                "latency-by-batch-size",
                "Latency against batch size",
                "Each curve is from the latest command with several batch sizes at a steady rate."
                        + " An upright line spans the repeated runs.",
                "No command has run several batch sizes at a steady rate. Add --batch-size"
                        + " 4m,16m,32m and --rate 1000000.",
                articles(
                        results,
                        true,
                        sizes -> new BatchSizeChart(sizes, LATENCY, "ms", Figures::whole)));
    }

    private static List<Element> articles(
            Results results, boolean steady, Function<List<Result>, BatchSizeChart> chart) {
        List<Element> articles = new ArrayList<>();
        for (Group group : results.sweeps()) {
            if (group.conditions().isSteady() == steady) {
                Element cards = Element.of("div", "cards");
                for (List<Result> sizes : Results.by(group.results(), Result::query).values()) {
                    cards.add(chart.apply(sizes).figure(results.names()));
                }
                articles.add(Element.of("article").add(group.title()).add(group.note()).add(cards));
            }
        }
        return articles;
    }
}

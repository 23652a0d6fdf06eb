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
                    new Curve(
                            "median",
                            "primary",
                            run -> RepeatedRuns.latency(run, Run.Latency::median)),
                    new Curve(
                            "p99",
                            "secondary",
                            run -> RepeatedRuns.latency(run, Run.Latency::p99)));

    private BatchSizeSections() {}

    static Section throughput(ReportResults results) {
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
                                new BatchSizeChart(
                                        sizes, THROUGHPUT, "events/s", FigureFormats::brief)));
    }

    static Section latency(ReportResults results) {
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
                        sizes -> new BatchSizeChart(sizes, LATENCY, "ms", FigureFormats::whole)));
    }

    private static List<MarkupElement> articles(
            ReportResults results,
            boolean steady,
            Function<List<RepeatedRuns>, BatchSizeChart> chart) {
        List<MarkupElement> articles = new ArrayList<>();
        for (ResultGroup group : results.batchSizeSweeps()) {
            if (group.conditions().isSteady() == steady) {
                MarkupElement cards = MarkupElement.of("div", "cards");
                for (List<RepeatedRuns> sizes :
                        ReportResults.groupInOrder(group.results(), RepeatedRuns::query).values()) {
                    cards.add(chart.apply(sizes).figure(results.names()));
                }
                articles.add(
                        MarkupElement.of("article")
                                .add(group.title())
                                .add(group.note())
                                .add(cards));
            }
        }
        return articles;
    }
}

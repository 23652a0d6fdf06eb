package io.flinkgpu.benchmarks.results;

import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.ToLongFunction;

/**
 * The report's section on throughput over a preloaded topic, with a chart and a table for each
 * group.
 */
final class SpeedUpSection {
    private static final double GIB = 1 << 30;

    private SpeedUpSection() {}

    static Section of(Results results) {
        List<Element> parts = new ArrayList<>();
        results.speeds().forEach(group -> parts.add(article(group, results.names())));
        results.stockAlone().stream()
                .filter(group -> !group.conditions().isSteady())
                .forEach(group -> parts.add(article(group, results.names())));
        return new Section(
                "speed-up",
                "Speed-up by query",
                "Events a second over a topic that is full at the start, against stock Flink in the"
                        + " same command. Repeated runs give their median.",
                "No run has read a full topic. Run ./flink-gpu bench without --rate.",
                parts);
    }

    private static Element article(Group group, QueryNames names) {
        Element article = Element.of("article").add(group.title()).add(group.note());
        int compared = group.withSpeedUp().size();
        if (compared > 0) {
            article.add(
                            Element.of("p", "headline")
                                    .add(
                                            Element.of("strong")
                                                    .text(Figures.ratio(group.geometricMean())))
                                    .text(
                                            " geometric mean of "
                                                    + Figures.count(compared, "query", "queries")))
                    .add(new SpeedUpChart(group, names).inline());
        }
        article.add(table(group, names));
        if (group.results().stream().anyMatch(Result::isTooShort)) {
            article.add(Element.of("p", "note short").text(SpeedUpChart.SHORT_NOTE));
        }
        if (compared < group.results().size()) {
            article.add(
                    Element.of("p", "note")
                            .text(
                                    "A speed-up needs runs of both stock Flink and flink-gpu in one"
                                            + " command."));
        }
        return article;
    }

    private static Element table(Group group, QueryNames names) {
        boolean ours = !group.conditions().setup().isStock();
        ResultTable table =
                new ResultTable(group, names)
                        .sides("Events/s", result -> Figures.whole(result.speed()));
        if (ours) {
            table.column(
                    "Events/s", "ratio", "figure ratio", result -> Figures.ratio(result.speedUp()));
        }
        table.sides(
                        "Slowest–fastest (runs)",
                        result -> result.spread(Run::eventsPerSecond, Figures::brief))
                .sides(
                        "CPU s per million",
                        result -> Figures.fixed(result.median().cpuSecondsPerMillion(), 2))
                .sides("Peak heap, GiB", peak(Run.Peaks::heap));
        if (ours) {
            table.column("Peak state, GiB", "device", peak(Run.Peaks::device))
                    .column("Peak state, GiB", "host", peak(Run.Peaks::host))
                    .column("Peak state, GiB", "disk", peak(Run.Peaks::disk));
        }
        table.sides("Checkpoints", result -> Long.toString(result.median().checkpoints()));
        if (ours && group.conditions().setup().isExactlyOnce()) {
            table.column("Rows written", "directly", traffic(SpeedUpSection::directShare));
        }
        if (ours && !group.conditions().data().compression().equals("none")) {
            table.column(
                    "Decompressed",
                    "on the GPU",
                    traffic(traffic -> Figures.bytes(traffic.bytesDecompressedOnGpu())));
        }
        if (ours) {
            table.column(
                    "Operators",
                    "on stock Flink",
                    "words",
                    result -> result.median().stockOperators());
        }
        return table.element();
    }

    private static Function<Result, String> traffic(Function<Run.Traffic, String> cell) {
        return result -> {
            Run.Traffic traffic = result.median().traffic();
            return traffic == null ? Figures.NONE : cell.apply(traffic);
        };
    }

    /**
     * Formats the share of rows that were produced directly. It is rounded down, so that 100% means
     * every row.
     */
    private static String directShare(Run.Traffic traffic) {
        return traffic.rowsWritten() == 0
                ? Figures.NONE
                : 100 * traffic.rowsProducedDirectly() / traffic.rowsWritten() + "%";
    }

    private static Function<Result, String> peak(ToLongFunction<Run.Peaks> tier) {
        return result -> {
            long bytes = tier.applyAsLong(result.median().peaks());
            return bytes == 0 ? "0" : Figures.fixed(bytes / GIB, 2);
        };
    }
}

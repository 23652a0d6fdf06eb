package io.flinkgpu.benchmarks.results;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.IOException;
import java.nio.file.Path;
import java.util.List;

/**
 * An SVG chart with a bar for each query's speed-up, and one for their geometric mean. Horizontal
 * lengths are percentages of the width, so that the text keeps its size in a narrow window.
 */
final class SpeedUpChart {
    static final String SHORT_MARK = "†";
    private static final String SHORT_LEGEND = SHORT_MARK + " Too short to be fair.";
    static final String SHORT_NOTE = SHORT_LEGEND + " " + MinimumRunLength.rule();

    private static final String MEAN = "geo. mean";
    private static final int ROW = 18;
    private static final int BAR = 12;
    private static final int TOP = 20;
    private static final int VALUE_WIDTH = 56;
    private static final int LABEL_WIDTH = 84;
    private static final int LONG_LABEL_WIDTH = 148;
    private static final int LONGEST_LABEL = 18;
    private static final int IMAGE_WIDTH = 720;
    private static final int MARGIN = 16;

    private final ResultGroup group;
    private final QueryNames names;
    private final List<RepeatedRuns> results;
    private final Axis axis;

    /** Creates the chart of a group, which must have at least one speed-up. */
    SpeedUpChart(ResultGroup group, QueryNames names) {
        this.group = group;
        this.names = names;
        results = group.withSpeedUp();
        axis = Axis.over(results.stream().mapToDouble(RepeatedRuns::speedUp));
    }

    /** Writes the report's first chart, which has the most queries, as an SVG file. */
    static void write(List<Run> runs, Path file) throws IOException {
        ReportResults all = new ReportResults(runs);
        List<ResultGroup> groups = all.speeds();
        checkArgument(
                !groups.isEmpty() && !groups.get(0).withSpeedUp().isEmpty(),
                "There is no speed-up to draw in %s: run stock Flink and flink-gpu in one command.",
                file);
        new SpeedUpChart(groups.get(0), all.names()).image().save(file);
    }

    /**
     * Returns the chart for a page with {@code report.css}, which leaves room for the labels on
     * both sides.
     */
    MarkupElement inline() {
        return MarkupElement.of("svg", hasLongLabels() ? "plot speed-ups long" : "plot speed-ups")
                .with("width", "100%")
                .with("height", height())
                .with("role", "img")
                .with("aria-label", summary())
                .add(plot());
    }

    private MarkupElement image() throws IOException {
        boolean anyShort = results.stream().anyMatch(RepeatedRuns::isTooShort);
        int top = 72;
        int left = MARGIN + (hasLongLabels() ? LONG_LABEL_WIDTH : LABEL_WIDTH);
        int height = top + height() + (anyShort ? 2 * ROW : 0) + 8;
        MarkupElement image =
                MarkupElement.of("svg")
                        .with("xmlns", "http://www.w3.org/2000/svg")
                        .with("width", IMAGE_WIDTH)
                        .with("height", height)
                        .with("viewBox", "0 0 " + IMAGE_WIDTH + " " + height)
                        .with("role", "img")
                        .tooltip(summary())
                        .add(MarkupElement.of("style").text(Resources.read("chart.css")))
                        .add(
                                MarkupElement.of("rect", "background")
                                        .with("width", "100%")
                                        .with("height", "100%")
                                        .with("rx", 6))
                        .add(caption("heading", 26, "Speed-up over stock Flink"))
                        .add(caption("muted", 45, group.conditions().title()))
                        .add(caption("muted", 61, group.conditions().machine()))
                        .add(
                                MarkupElement.of("svg", "plot")
                                        .with("x", left)
                                        .with("y", top)
                                        .with("width", IMAGE_WIDTH - left - VALUE_WIDTH)
                                        .with("height", height())
                                        .add(plot()));
        return anyShort
                ? image.add(caption("muted", height - 12 - ROW, SHORT_LEGEND))
                        .add(caption("muted", height - 12, MinimumRunLength.rule()))
                : image;
    }

    private static MarkupElement caption(String classes, int y, String text) {
        return MarkupElement.of("text", classes)
                .with("x", MARGIN)
                .with("y", y)
                .text(truncate(text, 110));
    }

    private String summary() {
        return "Speed-up over stock Flink, with a geometric mean of %s over %s"
                .formatted(
                        FigureFormats.ratio(group.geometricMean()),
                        FigureFormats.count(results.size(), "query", "queries"));
    }

    private int meanTop() {
        return TOP + results.size() * ROW + 6;
    }

    private int bottom() {
        return meanTop() + ROW + 2;
    }

    private int height() {
        return bottom() + 20;
    }

    private boolean hasLongLabels() {
        return results.stream()
                .anyMatch(result -> names.label(result.query()).length() > MEAN.length());
    }

    /**
     * Returns the grid and the bars, which are as wide as the axis. The labels lie outside that
     * width.
     */
    private MarkupElement plot() {
        MarkupElement plot = MarkupElement.of("g");
        for (double tick : axis.ticks()) {
            plot.add(verticalLine("grid", tick))
                    .add(
                            textAt(
                                    "muted middle",
                                    tick,
                                    bottom() + 15,
                                    FigureFormats.digits(tick) + "×"));
        }
        int y = TOP;
        for (RepeatedRuns result : results) {
            plot.add(
                    row(
                            result.isTooShort() ? "query short" : "query",
                            y,
                            names.label(result.query()),
                            result.speedUp(),
                            result.isTooShort() ? " " + SHORT_MARK : ""));
            y += ROW;
        }
        return plot.add(row("mean", meanTop(), MEAN, group.geometricMean(), ""))
                .add(verticalLine("parity", 1))
                .add(textAt("muted middle", 1, TOP - 8, "stock, 1×"));
    }

    private MarkupElement row(String classes, int top, String label, double ratio, String mark) {
        int baseline = top + 13;
        return MarkupElement.of("g", classes)
                .tooltip(label + ": " + FigureFormats.ratio(ratio))
                .add(textAt("end", 0, baseline, truncate(label, LONGEST_LABEL)).with("dx", -8))
                .add(
                        MarkupElement.of("rect", "bar")
                                .with("y", top + (ROW - BAR) / 2.0)
                                .with("width", FigureFormats.percent(axis.share(ratio)))
                                .with("height", BAR))
                // A figure is placed right of the line at 1, which would otherwise strike through
                // that of a shorter bar.
                .add(
                        textAt(
                                        "value",
                                        Math.max(1, ratio),
                                        baseline,
                                        FigureFormats.ratio(ratio) + mark)
                                .with("dx", 5));
    }

    private MarkupElement textAt(String classes, double ratio, int y, String text) {
        return MarkupElement.of("text", classes)
                .with("x", FigureFormats.percent(axis.share(ratio)))
                .with("y", y)
                .text(text);
    }

    private MarkupElement verticalLine(String classes, double ratio) {
        String x = FigureFormats.percent(axis.share(ratio));
        return MarkupElement.of("line", classes)
                .with("x1", x)
                .with("x2", x)
                .with("y1", TOP - 3)
                .with("y2", bottom());
    }

    /** Shortens a text to this many characters with an ellipsis, since SVG does not wrap text. */
    private static String truncate(String text, int letters) {
        return text.codePointCount(0, text.length()) <= letters
                ? text
                : text.substring(0, text.offsetByCodePoints(0, letters - 1)) + "…";
    }
}

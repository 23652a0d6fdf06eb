package io.flinkgpu.benchmarks.results;

import java.util.ArrayList;
import java.util.DoubleSummaryStatistics;
import java.util.List;
import java.util.function.DoubleFunction;
import java.util.function.ToDoubleFunction;
import java.util.stream.DoubleStream;
import java.util.stream.Stream;

/**
 * An SVG chart of one query's figures against the batch size, on a logarithmic axis. Stock Flink's
 * figures are horizontal lines.
 */
final class BatchSizeChart {
    private static final double MIB = 1 << 20;
    private static final int WIDTH = 360;
    private static final int HEIGHT = 224;
    private static final int LEFT = 48;
    private static final int TOP = 26;
    private static final int BOTTOM = HEIGHT - 38;
    private static final int INSET = 18;
    private static final int LABEL_WIDTH = 30;

    /**
     * One line of the chart.
     *
     * @param style a CSS class of {@code report.css}
     */
    record Curve(String name, String style, ToDoubleFunction<Run> figure) {
        double of(RepeatedRuns result) {
            return figure.applyAsDouble(result.median());
        }
    }

    private final List<RepeatedRuns> sizes;
    private final List<Curve> curves;
    private final String unit;
    private final DoubleFunction<String> format;
    private final Axis axis;

    /**
     * Creates a chart.
     *
     * @param sizes results of one series, with two or more batch sizes in ascending order
     */
    BatchSizeChart(
            List<RepeatedRuns> sizes,
            List<Curve> curves,
            String unit,
            DoubleFunction<String> format) {
        this.sizes = sizes;
        this.curves = curves;
        this.unit = unit;
        this.format = format;
        axis = Axis.over(curves.stream().flatMapToDouble(this::values));
    }

    private DoubleStream values(Curve curve) {
        return DoubleStream.concat(
                DoubleStream.of(onStock(curve)),
                sizes.stream().flatMap(size -> size.runs().stream()).mapToDouble(curve.figure()));
    }

    private double onStock(Curve curve) {
        RepeatedRuns stock = sizes.get(0).stock();
        return stock == null ? Double.NaN : curve.of(stock);
    }

    MarkupElement figure(QueryNames names) {
        Run.QueryText query = sizes.get(0).query();
        MarkupElement chart =
                MarkupElement.of("svg", "curves")
                        .with("viewBox", "0 0 " + WIDTH + " " + HEIGHT)
                        .with("role", "img")
                        .with("aria-label", names.label(query) + ": " + unit + " by batch size")
                        .add(axes());
        MarkupElement legend = MarkupElement.of("ul", "legend");
        for (Curve curve : curves) {
            chart.add(curve(curve));
            legend.add(legendEntry(curve.style(), curve.name()));
        }
        for (Curve curve : curves) {
            double stock = onStock(curve);
            if (Double.isFinite(stock)) {
                String style = "stock " + curve.style();
                String name = curves.size() == 1 ? "stock" : "stock " + curve.name();
                chart.add(line(style, LEFT, y(stock), WIDTH, y(stock)));
                legend.add(legendEntry(style, name + ": " + format.apply(stock) + " " + unit));
            }
        }
        return MarkupElement.of("figure")
                .add(MarkupElement.of("figcaption").add(names.link(query)))
                .add(chart)
                .add(legend);
    }

    private List<MarkupElement> axes() {
        List<MarkupElement> parts = new ArrayList<>();
        parts.add(text("muted", 0, 12, unit));
        parts.add(text("muted middle", (LEFT + WIDTH) / 2.0, HEIGHT - 4, "batch size, MiB"));
        for (double tick : axis.ticks()) {
            parts.add(line("grid", LEFT, y(tick), WIDTH, y(tick)));
            parts.add(text("muted end", LEFT - 6, y(tick) + 4, FigureFormats.brief(tick)));
        }
        double nextLabelX = 0;
        for (RepeatedRuns size : sizes) {
            parts.add(line("grid", x(size), BOTTOM, x(size), BOTTOM + 5));
            if (x(size) >= nextLabelX) {
                parts.add(
                        text(
                                "muted middle",
                                x(size),
                                BOTTOM + 18,
                                FigureFormats.digits(size.batchBytes() / MIB)));
                nextLabelX = x(size) + LABEL_WIDTH;
            }
        }
        return parts;
    }

    private MarkupElement curve(Curve curve) {
        List<RepeatedRuns> known =
                sizes.stream().filter(size -> Double.isFinite(curve.of(size))).toList();
        Stream<String> points =
                known.stream()
                        .map(
                                size ->
                                        FigureFormats.coordinate(x(size))
                                                + ","
                                                + FigureFormats.coordinate(y(curve.of(size))));
        MarkupElement drawn =
                MarkupElement.of("g", "curve " + curve.style())
                        .add(
                                MarkupElement.of("polyline")
                                        .with("points", String.join(" ", points.toList())));
        for (RepeatedRuns size : known) {
            DoubleSummaryStatistics spread = size.spread(curve.figure());
            String words =
                    "%s at %s: %s %s"
                            .formatted(
                                    curve.name(),
                                    FigureFormats.bytes(size.batchBytes()),
                                    format.apply(curve.of(size)),
                                    unit);
            drawn.add(line("spread", x(size), y(spread.getMin()), x(size), y(spread.getMax())))
                    .add(
                            MarkupElement.of("circle")
                                    .with("cx", x(size))
                                    .with("cy", y(curve.of(size)))
                                    .with("r", 3)
                                    .tooltip(words));
        }
        return drawn;
    }

    private double x(RepeatedRuns size) {
        double first = logarithm(sizes.get(0));
        double range = logarithm(sizes.get(sizes.size() - 1)) - first;
        return LEFT + INSET + (WIDTH - LEFT - 2 * INSET) * (logarithm(size) - first) / range;
    }

    private static double logarithm(RepeatedRuns size) {
        return Math.log1p((double) size.batchBytes());
    }

    private double y(double value) {
        return BOTTOM - (BOTTOM - TOP) * axis.share(value);
    }

    private static MarkupElement legendEntry(String style, String name) {
        return MarkupElement.of("li").add(MarkupElement.of("span", "stroke " + style)).text(name);
    }

    private static MarkupElement text(String classes, double x, double y, String text) {
        return MarkupElement.of("text", classes).with("x", x).with("y", y).text(text);
    }

    private static MarkupElement line(String classes, double x1, double y1, double x2, double y2) {
        return MarkupElement.of("line", classes)
                .with("x1", x1)
                .with("y1", y1)
                .with("x2", x2)
                .with("y2", y2);
    }
}

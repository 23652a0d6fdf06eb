package io.flinkgpu.benchmarks.results;

import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.tools.profile.JobProfile;
import io.flinkgpu.tools.profile.StageTime;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;

/**
 * The report's section on stages, with a stacked bar for each thread of each query's median run.
 */
final class StageSection {
    /** The smallest share of a bar that has room for its figure. */
    private static final double MIN_LABELLED_SHARE = 0.12;

    private StageSection() {}

    static Section of(ReportResults results) {
        List<MarkupElement> parts = new ArrayList<>();
        for (ResultGroup group : results.profiled()) {
            MarkupElement cards = MarkupElement.of("div", "cards");
            group.results().forEach(result -> cards.add(card(result, results.names())));
            MarkupElement details =
                    MarkupElement.of("details", "group")
                            .add(MarkupElement.of("summary").add(group.title()))
                            .add(group.note())
                            .add(legend())
                            .add(cards);
            parts.add(parts.isEmpty() ? details.with("open", "") : details);
        }
        return new Section(
                "stages",
                "Stages",
                "Where each thread of the median run spent its time, over all its subtasks.",
                "No run has stage times. Only flink-gpu's operators record them. Run"
                        + " ./flink-gpu bench to add such runs.",
                parts);
    }

    private static MarkupElement legend() {
        MarkupElement legend = MarkupElement.of("ul", "legend");
        for (Stage stage : Stage.values()) {
            legend.add(
                    MarkupElement.of("li")
                            .add(MarkupElement.of("span", "swatch " + stage.key()))
                            .text(stage.description()));
        }
        return legend;
    }

    private static MarkupElement card(RepeatedRuns result, QueryNames names) {
        JobProfile profile = result.median().profile();
        MarkupElement threads = MarkupElement.of("div", "threads");
        profile.splitBy(StageTime::thread)
                .forEach(
                        (name, own) ->
                                threads.add(MarkupElement.of("span").text(name)).add(bar(own)));
        MarkupElement card =
                MarkupElement.of("figure")
                        .add(MarkupElement.of("figcaption").add(names.link(result.query())))
                        .add(threads);
        profile.bottleneck()
                .ifPresent(limit -> card.add(MarkupElement.of("p", "note").text(limit.sentence())));
        return card;
    }

    private static MarkupElement bar(JobProfile thread) {
        MarkupElement bar =
                MarkupElement.of("svg")
                        .with("width", "100%")
                        .with("height", 20)
                        .with("role", "img");
        List<String> parts = new ArrayList<>();
        double start = 0;
        for (Map.Entry<Stage, Double> entry : thread.shares().entrySet()) {
            double share = entry.getValue();
            if (share > 0) {
                String words =
                        entry.getKey().description()
                                + " "
                                + FigureFormats.fixed(100 * share, 1)
                                + "%";
                parts.add(words);
                bar.add(part(entry.getKey(), start, share).tooltip(words));
                start += share;
            }
        }
        return bar.with("aria-label", String.join(", ", parts));
    }

    private static MarkupElement part(Stage stage, double start, double share) {
        MarkupElement part =
                MarkupElement.of("g", "stage " + stage.key())
                        .add(
                                MarkupElement.of("rect")
                                        .with("x", FigureFormats.percent(start))
                                        .with("width", FigureFormats.percent(share))
                                        .with("height", "100%"));
        if (share >= MIN_LABELLED_SHARE) {
            part.add(
                    MarkupElement.of("text", "middle")
                            .with("x", FigureFormats.percent(start + share / 2))
                            .with("y", 14)
                            .text(FigureFormats.whole(100 * share) + "%"));
        }
        return part;
    }
}

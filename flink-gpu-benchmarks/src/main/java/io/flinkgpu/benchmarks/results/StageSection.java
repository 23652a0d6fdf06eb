package io.flinkgpu.benchmarks.results;

import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.tools.profile.Profile;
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

    static Section of(Results results) {
        List<Element> parts = new ArrayList<>();
        for (Group group : results.profiled()) {
            Element cards = Element.of("div", "cards");
            group.results().forEach(result -> cards.add(card(result, results.names())));
            Element details =
                    Element.of("details", "group")
                            .add(Element.of("summary").add(group.title()))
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

    private static Element legend() {
        Element legend = Element.of("ul", "legend");
        for (Stage stage : Stage.values()) {
            legend.add(
                    Element.of("li")
                            .add(Element.of("span", "swatch " + stage.key()))
                            .text(stage.description()));
        }
        return legend;
    }

    private static Element card(Result result, QueryNames names) {
        Profile profile = result.median().profile();
        Element threads = Element.of("div", "threads");
        profile.by(StageTime::thread)
                .forEach((name, own) -> threads.add(Element.of("span").text(name)).add(bar(own)));
        Element card =
                Element.of("figure")
                        .add(Element.of("figcaption").add(names.link(result.query())))
                        .add(threads);
        profile.limit()
                .ifPresent(limit -> card.add(Element.of("p", "note").text(limit.sentence())));
        return card;
    }

    private static Element bar(Profile thread) {
        Element bar =
                Element.of("svg").with("width", "100%").with("height", 20).with("role", "img");
        List<String> parts = new ArrayList<>();
        double start = 0;
        for (Map.Entry<Stage, Double> entry : thread.shares().entrySet()) {
            double share = entry.getValue();
            if (share > 0) {
                String words =
                        entry.getKey().description() + " " + Figures.fixed(100 * share, 1) + "%";
                parts.add(words);
                bar.add(part(entry.getKey(), start, share).tooltip(words));
                start += share;
            }
        }
        return bar.with("aria-label", String.join(", ", parts));
    }

    private static Element part(Stage stage, double start, double share) {
        Element part =
                Element.of("g", "stage " + stage.key())
                        .add(
                                Element.of("rect")
                                        .with("x", Figures.percent(start))
                                        .with("width", Figures.percent(share))
                                        .with("height", "100%"));
        if (share >= MIN_LABELLED_SHARE) {
            part.add(
                    Element.of("text", "middle")
                            .with("x", Figures.percent(start + share / 2))
                            .with("y", 14)
                            .text(Figures.whole(100 * share) + "%"));
        }
        return part;
    }
}

package io.flinkgpu.benchmarks.results;

import java.util.List;

/**
 * A section of the HTML report.
 *
 * @param lead the paragraph below the title
 * @param whenEmpty replaces the lead if there are no parts, and says how to get data for the
 *     section
 */
record Section(String id, String title, String lead, String whenEmpty, List<MarkupElement> parts) {
    MarkupElement link() {
        return MarkupElement.of("a").with("href", "#" + id).text(title);
    }

    MarkupElement element() {
        return MarkupElement.of("section")
                .with("id", id)
                .add(MarkupElement.of("h2").text(title))
                .add(
                        parts.isEmpty()
                                ? MarkupElement.of("p", "empty").text(whenEmpty)
                                : MarkupElement.of("p").text(lead))
                .add(parts);
    }
}

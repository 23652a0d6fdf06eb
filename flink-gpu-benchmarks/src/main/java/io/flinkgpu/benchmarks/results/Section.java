package io.flinkgpu.benchmarks.results;

import java.util.List;

/**
 * A section of the HTML report.
 *
 * @param lead the paragraph below the title
 * @param whenEmpty replaces the lead if there are no parts, and says how to get data for the
 *     section
 */
record Section(String id, String title, String lead, String whenEmpty, List<Element> parts) {
    Element link() {
        return Element.of("a").with("href", "#" + id).text(title);
    }

    Element element() {
        return Element.of("section")
                .with("id", id)
                .add(Element.of("h2").text(title))
                .add(
                        parts.isEmpty()
                                ? Element.of("p", "empty").text(whenEmpty)
                                : Element.of("p").text(lead))
                .add(parts);
    }
}

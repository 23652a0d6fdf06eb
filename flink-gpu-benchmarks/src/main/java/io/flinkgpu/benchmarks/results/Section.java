package io.flinkgpu.benchmarks.results;

import java.util.List;

/**
 * A part of the page.
 *
 * @param whenEmpty says how to get its data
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

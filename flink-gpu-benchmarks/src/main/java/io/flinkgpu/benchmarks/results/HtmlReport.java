package io.flinkgpu.benchmarks.results;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.Base64;
import java.util.List;
import org.apache.flink.annotation.Internal;

/**
 * Writes the report of benchmark runs: one HTML page that has no script and loads no other file.
 */
@Internal
public final class HtmlReport {
    private static final String TITLE = "flink-gpu benchmarks";

    private HtmlReport() {}

    /** Writes the report. It replaces the file, and creates its folders if they are missing. */
    public static void write(List<Run> runs, Path file) throws IOException {
        MarkupElement.of("html").with("lang", "en").add(head()).add(body(runs)).save(file);
    }

    private static MarkupElement head() throws IOException {
        String style = Resources.read("chart.css") + Resources.read("report.css");
        String policy =
                "default-src 'none'; style-src 'sha256-%s'; base-uri 'none'; form-action 'none'"
                        .formatted(sha256(style));
        return MarkupElement.of("head")
                .add(MarkupElement.of("meta").with("charset", "utf-8"))
                .add(
                        MarkupElement.of("meta")
                                .with("http-equiv", "Content-Security-Policy")
                                .with("content", policy))
                .add(
                        MarkupElement.of("meta")
                                .with("name", "viewport")
                                .with("content", "width=device-width, initial-scale=1"))
                .add(MarkupElement.of("title").text(TITLE))
                .add(MarkupElement.of("style").text(style));
    }

    private static MarkupElement body(List<Run> runs) {
        ReportResults results = new ReportResults(runs);
        List<Section> sections =
                List.of(
                        SpeedUpSection.of(results),
                        StageSection.of(results),
                        BatchSizeSections.throughput(results),
                        BatchSizeSections.latency(results),
                        LatencySection.of(results),
                        queries(results.names()));
        return MarkupElement.of("body")
                .add(
                        MarkupElement.of("header")
                                .add(MarkupElement.of("h1").text(TITLE))
                                .add(MarkupElement.of("p").text(summary(runs)))
                                .add(
                                        MarkupElement.of("nav")
                                                .add(
                                                        sections.stream()
                                                                .map(Section::link)
                                                                .toList())))
                .add(
                        MarkupElement.of("main")
                                .add(sections.stream().map(Section::element).toList()));
    }

    private static String summary(List<Run> runs) {
        if (runs.isEmpty()) {
            return "There are no runs yet. ./flink-gpu bench adds them.";
        }
        long series = runs.stream().map(Run::series).distinct().count();
        return "%s from %s. For each device, query, data set and configuration, the latest command that ran it is shown."
                .formatted(
                        FigureFormats.count(runs.size(), "run", "runs"),
                        FigureFormats.count(series, "command", "commands"));
    }

    private static Section queries(QueryNames names) {
        return new Section(
                "queries",
                "Queries",
                "The SQL as it was run. Where one name has several texts, they are"
                        + " numbered from the oldest.",
                "No query has been run.",
                names.queries().stream().map(query -> text(query, names)).toList());
    }

    private static MarkupElement text(Run.QueryText query, QueryNames names) {
        // The id is on the pre, since a link to an element within a details element opens it. The
        // text is in a code element, since HTML drops a line feed directly after a pre tag.
        return MarkupElement.of("details")
                .add(MarkupElement.of("summary").text(names.label(query)))
                .add(
                        MarkupElement.of("pre")
                                .with("id", names.anchor(query))
                                .add(MarkupElement.of("code").text(query.text())));
    }

    private static String sha256(String text) {
        try {
            return Base64.getEncoder()
                    .encodeToString(
                            MessageDigest.getInstance("SHA-256").digest(text.getBytes(UTF_8)));
        } catch (NoSuchAlgorithmException e) {
            throw new IllegalStateException(e);
        }
    }
}

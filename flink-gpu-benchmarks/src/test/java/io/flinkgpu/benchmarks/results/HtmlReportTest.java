package io.flinkgpu.benchmarks.results;

import static io.flinkgpu.benchmarks.results.MadeUpRun.ours;
import static io.flinkgpu.benchmarks.results.MadeUpRun.runs;
import static io.flinkgpu.benchmarks.results.MadeUpRun.stock;
import static io.flinkgpu.benchmarks.results.MadeUpRun.withTextEverywhere;
import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Base64;
import java.util.List;
import javax.xml.parsers.DocumentBuilderFactory;
import org.jsoup.Jsoup;
import org.jsoup.nodes.Attribute;
import org.jsoup.nodes.Document;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

class HtmlReportTest {
    @TempDir Path folder;

    private Document page(List<Run> runs) throws IOException {
        Path file = folder.resolve("new/bench.html");
        HtmlReport.write(runs, file);
        return Jsoup.parse(file);
    }

    /** Returns runs that fill every section of the report, with this text in every string field. */
    private static List<Run> everywhere(String text) {
        List<Run> runs = new ArrayList<>();
        for (long rate : List.of(0L, 1000L)) {
            runs.add(withTextEverywhere(text, true, 0, rate));
            runs.add(withTextEverywhere(text, false, 1024, rate));
            runs.add(withTextEverywhere(text, false, 4096, rate));
        }
        return runs;
    }

    /** Returns each element's tag with the names of its attributes. */
    private static List<String> structure(Document page) {
        return page.getAllElements().stream()
                .map(
                        each ->
                                each.tagName()
                                        + each.attributes().asList().stream()
                                                .map(Attribute::getKey)
                                                .toList())
                .toList();
    }

    @Test
    void speedUpsAreDrawnAndListed() throws IOException {
        Document page =
                page(
                        runs(
                                stock("q10", 1000),
                                ours("q10", 8000).millis(1000),
                                stock("q2", 1000),
                                ours("q2", 1500),
                                ours("q2", 2000),
                                ours("q2", 2500)));
        assertThat(page.select("#speed-up g g text").eachText())
                .containsExactly("q2", "2.00×", "q10", "8.00× †", "geo. mean", "4.00×");
        assertThat(page.select("#speed-up .bar").eachAttr("width"))
                .containsExactly("25%", "100%", "50%");
        assertThat(page.select(".parity").attr("x1")).isEqualTo("12.5%");
        assertThat(page.select("#speed-up tbody th").eachText())
                .containsExactly("q2", "q10 † short");
        assertThat(page.select("#speed-up tbody tr:first-child td").eachText())
                .containsExactly(
                        "1,000",
                        "2,000",
                        "2.00×",
                        "one run",
                        "1.5k–2.5k (3)",
                        "2,000.00",
                        "1,000.00",
                        "1.00",
                        "1.00",
                        "2.00",
                        "3.00",
                        "4.00",
                        "3",
                        "3",
                        "Sink");
    }

    @Test
    void anExactlyOnceRunShowsWhichWayItsDataTook() throws IOException {
        Document page =
                page(
                        runs(
                                ours("q1", 1)
                                        .exactlyOnce(5)
                                        .traffic(new Run.Traffic(1000, 999, 3L << 30)),
                                ours("q2", 1).exactlyOnce(5).traffic(null)));
        assertThat(page.select("#speed-up tbody tr").eachText())
                .satisfiesExactly(
                        row -> assertThat(row).endsWith(" 99% 3 GiB Sink"),
                        row -> assertThat(row).endsWith(" – – Sink"));
        assertThat(page.select("#speed-up .note").text())
                .contains("compression lz4, producer batches of 16 KiB");
    }

    @Test
    void eachThreadHasAStackedBar() throws IOException {
        Run run = ours("q1", 1).build();
        Document page = page(List.of(run));
        assertThat(page.select(".threads span").eachText()).containsExactly("fetcher 1", "task 1");
        assertThat(page.select(".stage rect").eachAttr("x")).containsExactly("0%", "0%", "75%");
        assertThat(page.select(".stage rect").eachAttr("width"))
                .containsExactly("100%", "75%", "25%");
        assertThat(page.select("#stages").text())
                .contains(run.profile().bottleneck().orElseThrow().sentence());
    }

    @Test
    void throughputIsDrawnAgainstBatchSize() throws IOException {
        Document page =
                page(runs(stock("q1", 100), ours("q1", 900).batch(16), ours("q1", 400).batch(4)));
        assertThat(page.select("#throughput circle title").eachText())
                .containsExactly(
                        "flink-gpu at 4 MiB: 400 events/s", "flink-gpu at 16 MiB: 900 events/s");
        assertThat(page.select("#latency-by-batch-size .empty").text()).contains("--rate 1000000");
    }

    @Test
    void aSteadyRateGivesLatenciesAndNoSpeedUp() throws IOException {
        Document page =
                page(
                        runs(
                                stock("q1", 1000).steady(5, 20),
                                ours("q1", 1000).batch(4).steady(30, 60),
                                ours("q1", 1000).batch(16).steady(50, 90)));
        assertThat(page.select("#speed-up article, #throughput article")).isEmpty();
        assertThat(page.select("#latency-by-batch-size circle")).hasSize(4);
        assertThat(page.select("#latency-by-batch-size line.stock")).hasSize(2);
        assertThat(page.select("#latency tbody tr:first-child td").eachText())
                .startsWith("4 MiB", "5", "30", "20", "60", "21", "61", "7", "7");
    }

    @Test
    void withoutRunsEachSectionSaysWhatGivesIt() throws IOException {
        Document page = page(List.of());
        assertThat(page.select(".empty")).hasSameSizeAs(page.select("section"));
        assertThat(page.select("#throughput").text()).contains("--batch-size 4m,16m,32m");
        assertThat(page.select("#latency").text()).contains("--rate 1000000");
    }

    @Test
    void stockRunsAloneAreListed() throws IOException {
        Document page = page(runs(stock("q1", 1234), stock("q1", 1000).steady(5, 20)));
        assertThat(page.select("svg")).isEmpty();
        assertThat(page.select("#speed-up td").eachText()).startsWith("1,234");
        assertThat(page.select("#latency td").eachText()).startsWith("5", "20");
    }

    @Test
    void runsWithoutEventsOrTimeHaveNoRatio() throws IOException {
        Document page =
                page(
                        runs(
                                stock("q1", 0),
                                ours("q1", 5),
                                ours("q1", 5).batch(4).millis(0),
                                stock("q2", 5),
                                ours("q2", 0)));
        assertThat(page.select(".bar")).isEmpty();
        assertThat(page.html()).doesNotContain("NaN", "Infinity");
    }

    @Test
    void textStaysText() throws IOException {
        Document page = page(everywhere(MadeUpRun.HOSTILE + MadeUpRun.CONTROLS));
        String shown = MadeUpRun.HOSTILE + "␀␛\ufffd\ufffd";
        assertThat(page.select(".empty")).isEmpty();
        assertThat(structure(page)).isEqualTo(structure(page(everywhere("harmless"))));
        assertThat(page.selectFirst("details pre").wholeText()).isEqualTo(shown);
        assertThat(page.selectFirst(".threads span").wholeText()).isEqualTo(shown);
        assertThat(page.selectFirst("td.words").wholeText()).isEqualTo(shown);
        assertThat(page.selectFirst(".curves").attr("aria-label")).startsWith(shown);
    }

    @Test
    void theChartAloneIsWellFormedWhateverItsText() throws Exception {
        Path file = folder.resolve("chart.svg");
        SpeedUpChart.write(everywhere(MadeUpRun.HOSTILE + MadeUpRun.CONTROLS + "\ud800"), file);
        var chart =
                DocumentBuilderFactory.newDefaultNSInstance()
                        .newDocumentBuilder()
                        .parse(file.toFile());
        assertThat(chart.getDocumentElement().getNamespaceURI())
                .isEqualTo("http://www.w3.org/2000/svg");
        assertThat(chart.getElementsByTagName("script").getLength()).isZero();
        assertThat(chart.getDocumentElement().getTextContent()).contains(MadeUpRun.HOSTILE);
        assertThat(Files.readString(file)).contains("class=\"background\"");
    }

    @Test
    void thePolicyAllowsTheStyleSheetAndNothingElse() throws Exception {
        Document page = page(everywhere("q1"));
        byte[] style = page.selectFirst("style").data().getBytes(UTF_8);
        String hash =
                Base64.getEncoder()
                        .encodeToString(MessageDigest.getInstance("SHA-256").digest(style));
        assertThat(page.select("meta[http-equiv=Content-Security-Policy]").attr("content"))
                .startsWith("default-src 'none'; style-src 'sha256-" + hash + "';");
        assertThat(page.select("script, link, [src], [style]")).isEmpty();
        assertThat(page.select("[href]").eachAttr("href"))
                .allSatisfy(link -> assertThat(page.select(link)).hasSize(1));
    }
}

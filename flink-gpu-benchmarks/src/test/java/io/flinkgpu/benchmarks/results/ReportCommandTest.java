package io.flinkgpu.benchmarks.results;

import static io.flinkgpu.benchmarks.results.MadeUpRun.ours;
import static io.flinkgpu.benchmarks.results.MadeUpRun.runs;
import static io.flinkgpu.benchmarks.results.MadeUpRun.stock;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;
import picocli.CommandLine;

class ReportCommandTest {
    @TempDir Path folder;

    private Path database() {
        return folder.resolve("bench.db");
    }

    private void report(String page, String chart) throws IOException {
        ReportCommand command = new ReportCommand();
        new CommandLine(command)
                .setOut(new PrintWriter(new StringWriter()))
                .parseArgs(
                        "--database=" + database(),
                        "--report=" + folder.resolve(page),
                        "--chart=" + folder.resolve(chart));
        assertThat(command.call()).isZero();
    }

    @Test
    void writesThePageAndTheChartAndLeavesTheDatabase() throws IOException {
        RunStoreTest.store(database(), runs(stock("q1", 10), ours("q1", 25)));
        byte[] before = Files.readAllBytes(database());
        report("page.html", "images/chart.svg");
        assertThat(Files.readString(folder.resolve("page.html"))).contains("2.50×");
        assertThat(Files.readString(folder.resolve("images/chart.svg"))).contains("2.50×");
        assertThat(database()).hasBinaryContent(before);
    }

    @Test
    void theChartGivesTheWholeRuleForARunThatIsTooShort() throws IOException {
        RunStoreTest.store(database(), runs(stock("q1", 10), ours("q1", 25).millis(1000)));
        report("page.html", "chart.svg");
        assertThat(Files.readString(folder.resolve("chart.svg"))).contains(MinimumRunLength.rule());
    }

    @Test
    void aMissingDatabaseIsNotCreated() {
        assertThatThrownBy(() -> report("page.html", "chart.svg"))
                .hasMessageStartingWith("There is no database " + database());
        assertThat(folder).isEmptyDirectory();
    }

    @Test
    void aChartNeedsASpeedUp() throws IOException {
        RunStoreTest.store(database(), runs(ours("q1", 10)));
        assertThatThrownBy(() -> report("page.html", "chart.svg"))
                .hasMessageStartingWith("There is no speed-up");
        assertThat(folder.resolve("chart.svg")).doesNotExist();
    }

    @Test
    void nothingIsWrittenOverTheDatabase() throws IOException {
        RunStoreTest.store(database(), runs(stock("q1", 10), ours("q1", 25)));
        Files.createSymbolicLink(folder.resolve("link"), database());
        assertThatThrownBy(() -> report("./bench.db", "chart.svg"))
                .hasMessageStartingWith("--report would overwrite");
        assertThatThrownBy(() -> report("page.html", "link"))
                .hasMessageStartingWith("--chart would overwrite");
        assertThat(RunStore.read(database())).hasSize(2);
    }
}

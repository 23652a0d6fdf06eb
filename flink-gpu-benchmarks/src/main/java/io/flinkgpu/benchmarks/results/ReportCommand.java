package io.flinkgpu.benchmarks.results;

import java.io.IOException;
import java.io.PrintWriter;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.Callable;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/** The command {@code bench report}, which writes the report from the stored runs. */
@Internal
@CommandLine.Command(
        name = "report",
        description = "Writes the HTML report anew from the database, and runs nothing.")
public final class ReportCommand implements Callable<Integer> {
    @CommandLine.Spec CommandLine.Model.CommandSpec command;
    @CommandLine.Mixin ReportPaths destination;

    @CommandLine.Option(
            names = "--chart",
            paramLabel = "FILE.svg",
            description = "Also writes the report's first chart of speed-ups as an image.")
    @Nullable Path chart;

    @Override
    public Integer call() throws IOException {
        if (chart != null) {
            destination.checkIsNotDatabase("--chart", chart);
        }
        PrintWriter out = command.commandLine().getOut();
        List<Run> runs = RunStore.read(destination.database());
        HtmlReport.write(runs, destination.report());
        out.println("Wrote " + destination.report() + ".");
        if (chart != null) {
            SpeedUpChart.write(runs, chart);
            out.println("Wrote " + chart + ".");
        }
        return 0;
    }
}

package io.flinkgpu.benchmarks.results;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.annotation.Internal;
import picocli.CommandLine;

/** The options that say where runs are kept and shown. */
@Internal
public final class Destination {
    @CommandLine.Option(
            names = "--database",
            paramLabel = "FILE",
            description = "The SQLite file of all runs. By default target/bench.db.")
    Path database = Path.of("target", "bench.db");

    @CommandLine.Option(
            names = "--report",
            paramLabel = "FILE",
            description = "The HTML page about them. By default target/bench.html.")
    Path report = Path.of("target", "bench.html");

    /** Throws if the report would overwrite it, so that a command fails before its first run. */
    public Path database() {
        checkApart("--report", report);
        return database;
    }

    public Path report() {
        checkApart("--report", report);
        return report;
    }

    void checkApart(String option, Path output) {
        checkArgument(!isDatabase(output), "%s would overwrite the database %s.", option, database);
    }

    private boolean isDatabase(Path file) {
        try {
            return Files.isSameFile(file, database);
        } catch (IOException e) {
            // One of them is yet to be written.
            return file.toAbsolutePath().normalize().equals(database.toAbsolutePath().normalize());
        }
    }
}

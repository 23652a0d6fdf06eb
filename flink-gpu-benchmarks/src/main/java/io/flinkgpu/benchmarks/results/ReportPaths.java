package io.flinkgpu.benchmarks.results;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import org.apache.flink.annotation.Internal;
import picocli.CommandLine;

/** A picocli mixin with the paths of the benchmark database and of the HTML report. */
@Internal
public final class ReportPaths {
    @CommandLine.Option(
            names = "--database",
            paramLabel = "FILE",
            description = "The SQLite file of all runs. By default target/bench.db.")
    Path database = Path.of("target", "bench.db");

    @CommandLine.Option(
            names = "--report",
            paramLabel = "FILE",
            description =
                    "The HTML report of all runs in the database. By default target/bench.html.")
    Path report = Path.of("target", "bench.html");

    /**
     * Returns the database's path. Throws if the report would overwrite the database, so that a
     * command fails before its first run.
     */
    public Path database() {
        checkIsNotDatabase("--report", report);
        return database;
    }

    public Path report() {
        checkIsNotDatabase("--report", report);
        return report;
    }

    void checkIsNotDatabase(String option, Path output) {
        checkArgument(!isDatabase(output), "%s would overwrite the database %s.", option, database);
    }

    private boolean isDatabase(Path file) {
        try {
            return Files.isSameFile(file, database);
        } catch (IOException e) {
            // One of the files does not exist yet, so only the paths can be compared.
            return file.toAbsolutePath().normalize().equals(database.toAbsolutePath().normalize());
        }
    }
}

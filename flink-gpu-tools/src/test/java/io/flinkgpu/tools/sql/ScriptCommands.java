package io.flinkgpu.tools.sql;

import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.tools.FlinkGpu;
import java.io.IOException;
import java.io.PrintWriter;
import java.io.StringWriter;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;
import org.junit.jupiter.api.io.TempDir;

/** The base of the tests that give a script to the command line, and read what it prints. */
abstract class ScriptCommands {
    @TempDir Path folder;

    final StringWriter out = new StringWriter();
    final StringWriter err = new StringWriter();

    /** Runs a command on a script, and returns its exit status. */
    int run(String command, String script, String... options) throws IOException {
        Path file = Files.writeString(folder.resolve("job.sql"), script);
        return FlinkGpu.run(
                new PrintWriter(out, true),
                new PrintWriter(err, true),
                Stream.of(
                                Stream.of(command, "--engine", TestEngine.name()),
                                Stream.of(options),
                                Stream.of(file.toString()))
                        .flatMap(each -> each)
                        .toArray(String[]::new));
    }
}

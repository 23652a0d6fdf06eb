package io.flinkgpu.testing.process;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Path;
import java.util.List;
import java.util.Optional;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.junit.jupiter.api.Assertions;
import org.junit.jupiter.api.Assumptions;

/** Runs external programs that tests need and that a machine may lack, such as compilers. */
@Internal
public final class Toolchain {
    private static final Pattern INHERITED_OPTION =
            Pattern.compile("-XX:(TieredStopAtLevel=.|MetaspaceSize=.+|\\+UseParallelGC)");

    private Toolchain() {}

    public record Result(int status, String output) {}

    /** Runs a program and returns its exit status and output, or empty if it is not installed. */
    public static Optional<Result> run(String... command) {
        ProcessBuilder builder = new ProcessBuilder(command).redirectErrorStream(true);
        // A sanitizer that is preloaded into this process would crash a compiler.
        builder.environment().remove("LD_PRELOAD");
        Process process;
        try {
            process = builder.start();
        } catch (IOException notInstalled) {
            return Optional.empty();
        }
        try {
            String output = new String(process.getInputStream().readAllBytes(), UTF_8);
            return Optional.of(new Result(process.onExit().join().exitValue(), output));
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    /**
     * Skips the running test because a tool is missing, or fails it under {@code test --strict}.
     */
    public static Result missing(String tool) {
        String reason = "this check needs " + tool;
        return Boolean.getBoolean("flinkgpu.test.strict")
                ? Assertions.fail(reason)
                : Assumptions.abort(reason);
    }

    /** Returns the path of this JVM's {@code java} executable. */
    public static String java() {
        return Path.of(System.getProperty("java.home"), "bin", "java").toString();
    }

    /**
     * Returns the start of a command for a JVM with this process's settings of the compiler, the
     * collector and the metaspace.
     */
    public static List<String> likeThisJava() {
        return Stream.concat(
                        Stream.of(java()),
                        ManagementFactory.getRuntimeMXBean().getInputArguments().stream()
                                .filter(INHERITED_OPTION.asMatchPredicate()))
                .toList();
    }
}

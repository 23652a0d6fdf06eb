package io.flinkgpu.tools;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.tools.bench.Bench;
import io.flinkgpu.tools.sql.ExplainCommand;
import io.flinkgpu.tools.sql.SqlCommand;
import io.flinkgpu.tools.substrait.SubstraitCommand;
import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.util.regex.Pattern;
import org.apache.flink.annotation.Internal;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;

/**
 * The command line. The launcher script builds it, and runs {@code install} and {@code test} by
 * itself.
 */
@Internal
@CommandLine.Command(
        name = "flink-gpu",
        description = "Runs Apache Flink jobs on NVIDIA GPUs.",
        subcommands = {
            Demo.class,
            Doctor.class,
            SqlCommand.class,
            ExplainCommand.class,
            SubstraitCommand.class,
            Bench.class
        },
        footer = {
            "  install  Installs flink-gpu into a Flink home. See flink-gpu install --help.",
            "  test     Runs the test suite. See flink-gpu test --help."
        })
public final class FlinkGpu {
    private static final Logger LOG = LoggerFactory.getLogger(FlinkGpu.class);

    /** Messages that say only that there is a cause. */
    private static final Pattern WRAPPER =
            Pattern.compile(
                    "[a-z.]+\\.\\w+(Exception|Error)\\b|Job execution failed|Recovery is"
                        + " suppressed|Failed to fetch (next|job execution) result|Global failure"
                        + " triggered|Could not forward element|Failed to list subscribed");

    @CommandLine.Option(
            names = {"-h", "--help"},
            usageHelp = true,
            scope = CommandLine.ScopeType.INHERIT,
            description = "Shows this help.")
    boolean help;

    private FlinkGpu() {}

    public static void main(String[] arguments) {
        // For the print sink, whatever the shell's locale.
        System.setOut(new PrintStream(new FileOutputStream(FileDescriptor.out), true, UTF_8));
        System.exit(
                run(
                        new PrintWriter(new FileOutputStream(FileDescriptor.out), true, UTF_8),
                        new PrintWriter(System.err, true, UTF_8),
                        arguments));
    }

    /** Runs a command, and returns its exit status. */
    public static int run(PrintWriter out, PrintWriter err, String... arguments) {
        return new CommandLine(new FlinkGpu())
                .setOut(out)
                .setErr(err)
                .setCaseInsensitiveEnumValuesAllowed(true)
                .setExecutionExceptionHandler(
                        (failure, command, parsed) -> {
                            if (isInterrupted()) {
                                return 1;
                            }
                            LOG.error(
                                    "{} failed.",
                                    command.getCommandSpec().qualifiedName(),
                                    failure);
                            err.printf(
                                    "%s: %s%n",
                                    command.getCommandSpec().qualifiedName(), explain(failure));
                            return 1;
                        })
                .execute(arguments);
    }

    /** After Ctrl-C, a job fails only because its cluster is stopped. */
    private static boolean isInterrupted() {
        try {
            return Runtime.getRuntime().removeShutdownHook(new Thread());
        } catch (IllegalStateException shuttingDown) {
            return true;
        }
    }

    /** The messages of a chain of causes, each once. The log has the stack trace. */
    private static String explain(Throwable failure) {
        StringBuilder text = new StringBuilder();
        for (Throwable cause = failure; cause != null; cause = cause.getCause()) {
            String message = requireNonNullElse(cause.getMessage(), cause.toString());
            if (text.indexOf(message) < 0
                    && !(cause.getCause() != null && WRAPPER.matcher(message).lookingAt())) {
                text.append(text.isEmpty() ? "" : "\n  because: ").append(message);
            }
        }
        return text.toString();
    }
}

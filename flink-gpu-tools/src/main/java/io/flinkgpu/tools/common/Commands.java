package io.flinkgpu.tools.common;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import java.io.FileDescriptor;
import java.io.FileOutputStream;
import java.io.PrintStream;
import java.io.PrintWriter;
import java.util.regex.Pattern;
import org.apache.flink.annotation.Internal;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;
import picocli.CommandLine;

/** Runs a picocli command, and prints a failure as the messages of its causes. */
@Internal
public final class Commands {
    private static final Logger LOG = LoggerFactory.getLogger(Commands.class);

    /** Matches the messages of Flink's wrapper exceptions, which add nothing to their cause. */
    private static final Pattern WRAPPER =
            Pattern.compile(
                    "[a-z.]+\\.\\w+(Exception|Error)\\b|Job execution failed|Recovery is"
                        + " suppressed|Failed to fetch (next|job execution) result|Global failure"
                        + " triggered|Could not forward element|Failed to list subscribed");

    private Commands() {}

    /** Runs a command with the process's own streams, and exits with its status. */
    public static void runAndExit(Object command, String[] arguments) {
        // For the print sink, whatever the shell's locale.
        System.setOut(new PrintStream(new FileOutputStream(FileDescriptor.out), true, UTF_8));
        System.exit(
                run(
                        command,
                        new PrintWriter(new FileOutputStream(FileDescriptor.out), true, UTF_8),
                        new PrintWriter(System.err, true, UTF_8),
                        arguments));
    }

    /** Runs a command, and returns its exit status. */
    public static int run(Object root, PrintWriter out, PrintWriter err, String... arguments) {
        return new CommandLine(root)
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

    /** Returns the messages of a chain of causes, each once. The log has the stack trace. */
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

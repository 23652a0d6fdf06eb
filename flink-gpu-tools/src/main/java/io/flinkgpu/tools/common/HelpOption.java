package io.flinkgpu.tools.common;

import org.apache.flink.annotation.Internal;
import picocli.CommandLine;

/** A picocli mixin that gives {@code --help} to a command and to all its subcommands. */
@Internal
public final class HelpOption {
    @CommandLine.Option(
            names = {"-h", "--help"},
            usageHelp = true,
            scope = CommandLine.ScopeType.INHERIT,
            description = "Shows this help.")
    boolean help;
}

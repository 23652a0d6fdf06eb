package io.flinkgpu.tools.common;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.flink.annotation.Internal;
import picocli.CommandLine;

/** The options of Flink and of flink-gpu that a command is given. */
@Internal
public final class Overrides {
    @CommandLine.Option(
            names = "-D",
            paramLabel = "KEY=VALUE",
            description = "An option of Flink or of flink-gpu.")
    Map<String, String> options = new LinkedHashMap<>();

    /** As {@code key=value} in lines, by their keys. */
    public String text() {
        return new TreeMap<>(options)
                .entrySet().stream().map(Object::toString).collect(Collectors.joining("\n"));
    }
}

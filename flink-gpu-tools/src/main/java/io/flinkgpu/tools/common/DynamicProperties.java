package io.flinkgpu.tools.common;

import java.util.LinkedHashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.stream.Collectors;
import org.apache.flink.annotation.Internal;
import picocli.CommandLine;

/** A picocli mixin for {@code -D KEY=VALUE}, which sets options of Flink and of flink-gpu. */
@Internal
public final class DynamicProperties {
    @CommandLine.Option(
            names = "-D",
            paramLabel = "KEY=VALUE",
            description = "Sets an option of Flink or of flink-gpu. It can be repeated.")
    Map<String, String> options = new LinkedHashMap<>();

    /** Returns the options as one {@code key=value} a line, sorted by key. */
    public String text() {
        return new TreeMap<>(options)
                .entrySet().stream().map(Object::toString).collect(Collectors.joining("\n"));
    }
}

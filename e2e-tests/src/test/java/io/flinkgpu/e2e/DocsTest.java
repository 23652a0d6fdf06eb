package io.flinkgpu.e2e;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.GpuOptions;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.configuration.description.HtmlFormatter;
import org.junit.jupiter.api.Test;

class DocsTest {
    /** On a failure, paste the expected table into the page. */
    @Test
    void theTableOfOptionsIsThatOfTheCode() throws IOException {
        String rows =
                GpuOptions.all().stream()
                        .map(
                                option ->
                                        String.format(
                                                "| `%s` | %s | %s |\n",
                                                option.key(),
                                                defaultOf(option),
                                                new HtmlFormatter().format(option.description())))
                        .sorted()
                        .collect(Collectors.joining());

        assertThat(GpuOptions.all()).hasSameSizeAs(GpuOptions.class.getFields());
        assertThat(Files.readString(Path.of("docs/options.md")))
                .contains("|---|---|---|\n" + rows + "\n");
    }

    private static String defaultOf(ConfigOption<?> option) {
        return option.hasDefaultValue()
                ? "`"
                        + ConfigurationUtils.convertValue(option.defaultValue(), String.class)
                                .toString()
                                .toLowerCase(Locale.ROOT)
                        + "`"
                : "none";
    }

    @Test
    void linksLeadToFiles() throws IOException {
        List<Path> pages =
                new ArrayList<>(List.of(Path.of("README.md"), Path.of("examples/README.md")));
        try (Stream<Path> docs = Files.list(Path.of("docs"))) {
            docs.forEach(pages::add);
        }
        for (Path page : pages) {
            Pattern.compile("]\\(([^)#:]+)[)#]")
                    .matcher(Files.readString(page))
                    .results()
                    .forEach(
                            link ->
                                    assertThat(page.resolveSibling(link.group(1)))
                                            .as("a link of %s", page)
                                            .exists());
        }
    }
}

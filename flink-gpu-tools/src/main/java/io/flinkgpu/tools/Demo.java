package io.flinkgpu.tools;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.flinkgpu.examples.FlightDelays;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.tools.common.CommandSettings;
import io.flinkgpu.tools.common.TextTable;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintWriter;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Locale;
import java.util.concurrent.Callable;
import java.util.stream.Stream;
import org.apache.flink.api.common.JobID;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.util.function.FunctionUtils;
import picocli.CommandLine;

/**
 * The command {@code demo}, which runs {@link FlightDelays} between two topics of an embedded
 * broker and prints the results.
 */
@CommandLine.Command(
        name = "demo",
        description = "Computes flight delays by airport and day, from Kafka to Kafka.")
final class Demo implements Callable<Integer> {
    private static final int PARALLELISM = 2;
    private static final int PARTITIONS = 4;
    private static final int SHOWN_ROWS = 12;

    @CommandLine.Spec CommandLine.Model.CommandSpec command;
    @CommandLine.Mixin CommandSettings settings;

    @CommandLine.Option(
            names = "--all",
            description = "Prints every result, and not only the worst days.")
    boolean all;

    @Override
    public Integer call() throws Exception {
        PrintWriter out = command.commandLine().getOut();
        settings.startEngine();
        out.println("Starting a Kafka broker and a Flink cluster.");
        try (EmbeddedKafka kafka = EmbeddedKafka.start();
                LocalFlink flink = LocalFlink.start(PARALLELISM, settings.configuration())) {
            List<String> flights = flights();
            kafka.createTopic("flights", PARTITIONS);
            kafka.createTopic("delays", PARTITIONS);
            kafka.send("flights", flights);
            out.printf(
                    Locale.ROOT,
                    "Loaded %,d flights of 2001 (U.S. Bureau of Transportation Statistics).%n",
                    flights.size());

            JobID job =
                    FlightDelays.run(
                                    flink.environment(PARALLELISM, settings.configuration()),
                                    kafka.bootstrapServers(),
                                    "flights",
                                    "delays")
                            .getJobID();

            List<String> results = kafka.read("delays");
            out.printf(
                    Locale.ROOT,
                    "Read %,d results back from Kafka, one for each airport and day. By minutes of"
                            + " delay:%n%n",
                    results.size());
            table(results).print(out);
            out.println();
            flink.engines(job)
                    .forEach(
                            engine ->
                                    out.println(
                                            "Engine: " + CommandSettings.describeEngine(engine)));
            out.printf(
                    Locale.ROOT,
                    "Messages decoded on the GPU: %,d%n",
                    flink.counter(job, "numMessagesDecodedOnGpu"));
            out.println(
                    "The job:"
                        + " flink-gpu-tools/src/main/java/io/flinkgpu/examples/FlightDelays.java");
        }
        return 0;
    }

    private static List<String> flights() throws IOException {
        try (InputStream in = FlightDelays.class.getResourceAsStream("flights.jsonl")) {
            return new String(requireNonNull(in).readAllBytes(), UTF_8).lines().toList();
        }
    }

    private TextTable table(List<String> results) {
        List<String> numbers =
                List.of("flights", "late", "total_delay", "min_delay", "max_delay", "avg_delay");
        TextTable table =
                new TextTable(
                        Stream.concat(Stream.of("airport", "day"), numbers.stream())
                                .toArray(String[]::new));
        ObjectMapper json = new ObjectMapper();
        results.stream()
                .sorted()
                .map(FunctionUtils.<String, JsonNode>uncheckedFunction(json::readTree))
                .sorted(Comparator.comparing(result -> -result.get("total_delay").asLong()))
                .limit(all ? results.size() : SHOWN_ROWS)
                .forEach(
                        result -> {
                            String start = result.get("window_start").asText();
                            List<String> cells =
                                    new ArrayList<>(
                                            List.of(
                                                    result.get("airport").asText(),
                                                    start.substring(0, start.indexOf(' '))));
                            numbers.forEach(name -> cells.add(result.get(name).asText()));
                            table.add(cells);
                        });
        return table;
    }
}

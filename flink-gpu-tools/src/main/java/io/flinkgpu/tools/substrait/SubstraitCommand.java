package io.flinkgpu.tools.substrait;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.api.Expressions;
import io.flinkgpu.core.system.Libc;
import io.flinkgpu.kafka.GpuKafkaSource;
import io.flinkgpu.kafka.JsonFormat;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.GpuWatermarkStrategy;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.tools.common.CommandSettings;
import io.flinkgpu.tools.common.TextFiles;
import io.flinkgpu.tools.common.TopicFile;
import io.flinkgpu.udf.SubstraitPlan;
import io.flinkgpu.udf.substrait.SubstraitNames;
import io.flinkgpu.udf.substrait.ValidatedPlan;
import java.io.IOException;
import java.io.InputStream;
import java.io.PrintStream;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.RestartStrategyOptions;
import org.apache.flink.connector.kafka.source.enumerator.initializer.OffsetsInitializer;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.TimeUtils;
import org.jspecify.annotations.Nullable;
import picocli.CommandLine;

/**
 * The command {@code substrait}. It loads files into an embedded broker, runs the plan over them on
 * a local cluster, and writes the result to standard output as an Arrow IPC stream.
 */
@Internal
@CommandLine.Command(
        name = "substrait",
        description = "Runs a Substrait plan over JSON messages, and writes an Arrow IPC stream.")
public final class SubstraitCommand implements Callable<Integer> {
    /** The broker's address in the job that is built only to check the plan, and never runs. */
    private static final String NO_SERVERS = "localhost:0";

    @CommandLine.Spec CommandLine.Model.CommandSpec command;
    @CommandLine.Mixin CommandSettings settings;

    @CommandLine.Parameters(
            paramLabel = "PLAN",
            description =
                    "A file with a Substrait plan or extended expressions, in binary or as JSON.")
    Path file = Path.of("");

    @CommandLine.Option(
            names = "--topic",
            paramLabel = "NAME=FILE",
            required = true,
            description =
                    "Gives the plan's table of this name its rows: one JSON message in"
                            + " each line of the file.")
    List<String> topics = new ArrayList<>();

    @CommandLine.Option(
            names = "--window",
            paramLabel = "DURATION",
            description =
                    "Aggregates in windows of this size, such as 1h. Without it, the"
                            + " whole input is one window.")
    @Nullable String window;

    @CommandLine.Option(
            names = "--slide",
            paramLabel = "DURATION",
            description =
                    "The time between the starts of two hopping windows. By default"
                            + " windows tumble.")
    @Nullable String slide;

    @CommandLine.Option(
            names = "--time",
            paramLabel = "COLUMN",
            description =
                    "The column with the event time for --window: a timestamp, or"
                            + " epoch milliseconds.")
    @Nullable String time;

    @CommandLine.Option(
            names = "--filter",
            description = "Takes an extended expression as a filter, and not as a projection.")
    boolean filter;

    @CommandLine.Option(
            names = "--json",
            paramLabel = "KEY=VALUE",
            description =
                    "An option of Flink's json format, such as timestamp-format.standard=ISO-8601.")
    Map<String, String> format = new LinkedHashMap<>();

    @CommandLine.Option(
            names = "--allow-embedded-code",
            description =
                    "Allows the Python functions that are embedded in the plan to run,"
                            + " with your permissions.")
    boolean allowEmbeddedCode;

    @Override
    public Integer call() throws Exception {
        checkArgument((window == null) == (time == null), "--window and --time need one another.");
        checkArgument(slide == null || window != null, "--slide needs --window.");
        settings.check();
        SubstraitPlan plan = plan();
        List<TopicFile> files = filesOf(plan.query());
        Configuration config = new Configuration().set(CoreOptions.DEFAULT_PARALLELISM, 1);
        config.addAll(settings.configuration());
        // A restart would write rows twice.
        config.set(RestartStrategyOptions.RESTART_STRATEGY, "none");
        String topic = files.get(0).topic();

        // Builds the job once without running it, so that an error in the plan shows before the
        // broker and the cluster start.
        var unused =
                buildJob(
                        plan,
                        new StreamExecutionEnvironment(config),
                        NO_SERVERS,
                        topic,
                        plan.inputSchema());
        checkArgument(
                Libc.isatty(Libc.STDOUT) == 0,
                "The result is binary. Send standard output to a file or a pipe.");
        PrintStream standardOutput = System.out;
        System.setOut(System.err);
        try {
            command.commandLine()
                    .getErr()
                    .println(
                            "Engine: "
                                    + CommandSettings.describeEngine(
                                            settings.startEngine().name()));
            run(plan, files, config, standardOutput);
        } finally {
            System.setOut(standardOutput);
        }
        return 0;
    }

    private void run(
            SubstraitPlan plan, List<TopicFile> files, Configuration config, PrintStream out)
            throws Exception {
        int parallelism = config.get(CoreOptions.DEFAULT_PARALLELISM);
        try (EmbeddedKafka kafka = EmbeddedKafka.start(TopicFile.BROKER_CONFIG);
                LocalFlink flink = LocalFlink.start(parallelism, config)) {
            MessageKeys keys = new MessageKeys(plan.inputSchema());
            for (TopicFile each : files) {
                each.load(kafka, keys::observe);
            }
            String topic = files.get(0).topic();
            ArrowOutput.run(
                    buildJob(
                            plan,
                            flink.environment(parallelism, config),
                            kafka.bootstrapServers(),
                            topic,
                            keys.schema(topic)),
                    out);
        }
    }

    private SubstraitPlan plan() throws IOException {
        SubstraitPlan plan;
        try (InputStream in = TextFiles.open(file)) {
            plan = SubstraitPlan.parse(in.readAllBytes());
        }
        checkArgument(
                window == null || plan.query().hasAggregate(),
                "--window is for an aggregate, and the plan has none.");
        Duration size = window == null ? Duration.ofDays(1) : duration("--window", window);
        Duration step = slide == null ? size : duration("--slide", slide);
        plan =
                plan.withWindow(
                        keyed -> step.equals(size) ? keyed.tumble(size) : keyed.hop(size, step));
        plan = filter ? plan.asFilter() : plan;
        return allowEmbeddedCode ? plan.allowEmbeddedCode() : plan;
    }

    private static Duration duration(String option, String text) {
        try {
            return TimeUtils.parseDuration(text);
        } catch (IllegalArgumentException e) {
            throw new IllegalArgumentException(
                    option + " takes a duration such as 90s, 1h or 7d, but got '" + text + "'.");
        }
    }

    /** Returns the files of {@code --topic} whose name is that of the plan's table. */
    private List<TopicFile> filesOf(ValidatedPlan query) throws IOException {
        List<TopicFile> files = new ArrayList<>();
        for (String topic : topics) {
            files.add(TopicFile.of(topic));
        }
        String table =
                query.matchTableName(
                        files.stream().map(TopicFile::topic).collect(Collectors.toSet()));
        return files.stream().filter(each -> each.topic().equals(table)).toList();
    }

    /**
     * Builds the job's stream: the topic with the plan applied. It has no watermarks, so no message
     * is late and all windows close at the end of the input.
     */
    private GpuStream buildJob(
            SubstraitPlan plan,
            StreamExecutionEnvironment env,
            String servers,
            String topic,
            RowType schema) {
        GpuKafkaSource source =
                GpuKafkaSource.builder()
                        .setBootstrapServers(servers)
                        .setTopics(topic)
                        .setBounded(OffsetsInitializer.latest())
                        .setSchema(DataTypes.of(schema))
                        .setFormat(JsonFormat.of(format))
                        .build();
        Expression millis =
                time == null
                        ? Expressions.lit(0L)
                        : Expressions.col(
                                SubstraitNames.match(time, schema.getFieldNames()).orElse(time));
        GpuStream rows =
                GpuStream.fromSource(
                                env,
                                source,
                                GpuWatermarkStrategy.noWatermarks().withTimestamps(millis),
                                topic)
                        .apply(plan);
        if (window != null || !plan.query().hasAggregate()) {
            return rows;
        }
        // Without --window, all rows are in one window, whose start and end are dropped.
        List<String> names = rows.schema().getFieldNames();
        return rows.select(
                names.subList(0, names.size() - 2).stream()
                        .map(Expressions::col)
                        .toArray(Expression[]::new));
    }
}

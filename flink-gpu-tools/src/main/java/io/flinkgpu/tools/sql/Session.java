package io.flinkgpu.tools.sql;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.tools.common.Settings;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.EnvironmentSettings;
import org.apache.flink.table.api.TableEnvironment;
import org.apache.flink.table.api.bridge.java.StreamTableEnvironment;
import org.apache.flink.table.api.bridge.java.internal.StreamTableEnvironmentImpl;
import org.apache.flink.table.api.internal.TableEnvironmentInternal;
import org.apache.flink.table.delegation.Parser;
import org.apache.flink.table.operations.Operation;
import org.apache.flink.table.operations.command.ResetOperation;
import org.apache.flink.table.operations.command.SetOperation;
import org.apache.flink.util.FlinkRuntimeException;
import org.jspecify.annotations.Nullable;

/** Goes through a script. It sees to SET and RESET, and hands over each other statement. */
final class Session {
    interface Handler {
        void handle(
                Script.Statement statement, Operation operation, StreamTableEnvironmentImpl tables)
                throws Exception;
    }

    private static final List<String> DECLARING =
            List.of(
                    "SET",
                    "RESET",
                    "CREATE",
                    "DROP",
                    "ALTER",
                    "USE",
                    "LOAD",
                    "ADD",
                    "SHOW",
                    "DESCRIBE");

    private final Configuration defaults;
    private final Function<Configuration, StreamExecutionEnvironment> environments;
    private final Consumer<Configuration> restriction;
    private final Configuration options;

    /**
     * Made for the first statement that needs it, since options such as the mode are then fixed.
     */
    private @Nullable StreamTableEnvironmentImpl tables;

    /** The restriction removes the options that this session must ignore. */
    Session(
            Configuration defaults,
            Function<Configuration, StreamExecutionEnvironment> environments,
            Consumer<Configuration> restriction) {
        this.defaults = defaults;
        this.options = new Configuration(defaults);
        this.environments = environments;
        this.restriction = restriction;
        restriction.accept(options);
    }

    /** The command's options, with the GPU on and one subtask unless they say otherwise. */
    static Configuration defaults(Settings settings) {
        Configuration config =
                new Configuration()
                        .set(GpuOptions.ENABLED, true)
                        .set(CoreOptions.DEFAULT_PARALLELISM, 1);
        config.addAll(settings.configuration());
        return config;
    }

    /** An error names the statement's line. */
    void run(Script script, Handler handler) {
        List<Script.Statement> statements =
                script.statements().stream()
                        .takeWhile(each -> !each.startsWith("QUIT") && !each.startsWith("EXIT"))
                        .toList();
        // The mode is fixed with the first DDL, but scripts often set it only before their first
        // job.
        Stream<Script.Statement> modes =
                statements.stream()
                        .takeWhile(each -> DECLARING.stream().anyMatch(each::startsWith))
                        .filter(
                                each ->
                                        each.startsWith("SET")
                                                && each.sql()
                                                        .contains(
                                                                ExecutionOptions.RUNTIME_MODE
                                                                        .key()));
        for (Script.Statement statement : Stream.concat(modes, statements.stream()).toList()) {
            try {
                if (statement.startsWith("SET") || statement.startsWith("RESET")) {
                    configure(statement);
                } else {
                    handler.handle(
                            statement,
                            tables().getParser().parse(statement.inPlace()).get(0),
                            tables());
                }
            } catch (Exception e) {
                throw failure(script, statement, e);
            }
        }
    }

    static RuntimeException failure(Script script, Script.Statement statement, Throwable cause) {
        return new FlinkRuntimeException(
                String.format(
                        "%s, line %d: the statement failed.", script.file(), statement.line()),
                cause);
    }

    private StreamTableEnvironmentImpl tables() {
        if (tables == null) {
            tables =
                    (StreamTableEnvironmentImpl)
                            StreamTableEnvironment.create(
                                    environments.apply(options),
                                    EnvironmentSettings.newInstance()
                                            .withConfiguration(options)
                                            .build());
        }
        return tables;
    }

    private void configure(Script.Statement statement) {
        Parser parser =
                (tables != null
                                ? tables
                                : (TableEnvironmentInternal)
                                        TableEnvironment.create(new Configuration()))
                        .getParser();
        Operation operation = parser.parse(statement.sql()).get(0);
        if (operation instanceof SetOperation set && set.getKey().isPresent()) {
            String key = set.getKey().get().strip();
            Settings.refuseUnknown(List.of(key));
            change(key, set.getValue().orElseThrow().strip());
        } else if (operation instanceof ResetOperation reset) {
            reset.getKey()
                    .map(key -> Set.of(key.strip()))
                    .orElseGet(options::keySet)
                    .forEach(key -> change(key, defaults.toMap().get(key)));
        }
    }

    private void change(String key, @Nullable String value) {
        RuntimeExecutionMode mode = options.get(ExecutionOptions.RUNTIME_MODE);
        List<Configuration> places = new ArrayList<>(List.of(options));
        if (tables != null) {
            // Flink copies the session's options into the environment, and never takes one out.
            places.addAll(
                    List.of(
                            tables.getConfig().getConfiguration(),
                            (Configuration) tables.execEnv().getConfiguration()));
        }
        for (Configuration place : places) {
            if (value == null) {
                place.removeKey(key);
            } else {
                place.setString(key, value);
                restriction.accept(place);
            }
        }
        GpuOptions.check(options);
        checkArgument(
                tables == null || mode == options.get(ExecutionOptions.RUNTIME_MODE),
                "A script has one %s, which it sets before its first job.",
                ExecutionOptions.RUNTIME_MODE.key());
    }
}

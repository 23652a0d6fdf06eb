package io.flinkgpu.flinksuite;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.junit.platform.engine.discovery.DiscoverySelectors.selectClass;
import static org.junit.platform.engine.discovery.DiscoverySelectors.selectUniqueId;

import io.flinkgpu.core.runtime.Engines;
import io.flinkgpu.flinksuite.TestResult.Status;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import org.apache.flink.util.ExceptionUtils;
import org.jspecify.annotations.Nullable;
import org.junit.platform.engine.DiscoverySelector;
import org.junit.platform.launcher.core.LauncherDiscoveryRequestBuilder;
import org.junit.platform.launcher.core.LauncherFactory;

/**
 * The main class of a JVM that runs Flink's tests for a {@link SuiteWorkerProcess}. It reads a
 * {@link TestSelection} from each line of its standard input, and answers with events on its
 * standard output.
 */
public final class SuiteWorker {
    /** Marks an event's line, to tell it from what the JVM or a native library prints. */
    static final String EVENT_PREFIX = "@flink-suite ";

    private static final PrintStream EVENTS = new PrintStream(System.out, true, UTF_8);

    /** Reports that a test has started or finished. If both are null, the selection is done. */
    record Event(TestResult.@Nullable Name started, @Nullable TestResult finished) {}

    private SuiteWorker() {}

    public static void main(String[] arguments) {
        int status = 1;
        try {
            System.setOut(System.err);
            ProcessHandle.current()
                    .parent()
                    .ifPresent(parent -> parent.onExit().thenRun(() -> halt(1)).isDone());
            Mismatch.printCollectionsAsJson();
            BufferedReader in = new BufferedReader(new InputStreamReader(System.in, UTF_8));
            for (String line = in.readLine(); line != null; line = in.readLine()) {
                run(Json.MAPPER.readValue(line, TestSelection.class));
                send(new Event(null, null));
            }
            status = 0;
        } catch (IOException | RuntimeException | Error e) {
            // The standard error is the worker's log.
            System.err.println(ExceptionUtils.stringifyException(e));
        } finally {
            halt(status);
        }
    }

    /** Ends the JVM at once, since clusters and jobs that tests have left would keep it alive. */
    private static void halt(int status) {
        Runtime.getRuntime().halt(status);
    }

    /** Runs the tests, and then repeats the failed ones on stock Flink and reports them again. */
    private static void run(TestSelection selection) {
        TestClaims.select(selection);
        Class<?> type = TestCatalog.load(selection.className());
        Class<?> runner =
                RestorePrograms.isRestoreTest(type) ? RestorePrograms.standInFor(type) : type;
        Map<String, TestResult> failed = new LinkedHashMap<>();
        SuitePlannerFactory.useStock(false);
        execute(
                List.of(selectClass(runner)),
                new ResultListener(
                        type,
                        name -> send(new Event(name, null)),
                        result -> {
                            send(new Event(null, result));
                            if (result.status() == Status.FAILED
                                    && !result.name().test().isEmpty()) {
                                failed.put(result.name().id(), result);
                            }
                            haltAfterFatalFault();
                        }));
        if (failed.isEmpty()) {
            return;
        }
        SuitePlannerFactory.useStock(true);
        Consumer<TestResult> reportAgain =
                onStock -> {
                    TestResult first = failed.get(onStock.name().id());
                    if (first != null) {
                        send(new Event(null, first.withStockRun(onStock)));
                    }
                };
        execute(
                failed.keySet().stream().map(id -> selectUniqueId(id)).toList(),
                new ResultListener(type, name -> {}, reportAgain));
    }

    private static void execute(List<? extends DiscoverySelector> tests, ResultListener listener) {
        LauncherFactory.create()
                .execute(
                        LauncherDiscoveryRequestBuilder.request()
                                .selectors(tests)
                                .configurationParameter(
                                        "junit.jupiter.extensions.autodetection.enabled", "true")
                                .build(),
                        listener);
    }

    /** Ends the JVM after a fatal fault of the engine, which would fail every later test too. */
    private static void haltAfterFatalFault() {
        if (Engines.started().stream()
                .anyMatch(engine -> engine.faults().fatalFault().isPresent())) {
            halt(1);
        }
    }

    private static void send(Event event) {
        EVENTS.println(EVENT_PREFIX + Json.write(event));
    }
}

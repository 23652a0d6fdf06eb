package io.flinkgpu.flinksuite;

import io.flinkgpu.flinksuite.SuiteWorkerProcess.Ending;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.time.Instant;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.function.Consumer;
import java.util.stream.IntStream;
import org.apache.flink.util.FileUtils;

/**
 * Distributes test classes among worker JVMs, and replaces a worker that hangs or crashes. Each
 * worker is driven by a thread of its own.
 */
final class SuiteWorkerPool {
    /**
     * The settings of a run.
     *
     * @param jvmOptions the options of each worker's JVM
     * @param logs the folder of the workers' logs
     */
    record Settings(
            int processes,
            List<String> jvmOptions,
            Path logs,
            Duration testTimeout,
            Instant deadline) {}

    private final Settings settings;
    private final Consumer<TestResult> results;

    /**
     * The number of workers on each selection that still has unclaimed tests. Guarded by {@code
     * this}.
     */
    private final Map<TestSelection, Integer> unclaimed = new LinkedHashMap<>();

    /** The selections in which the deadline has stopped a worker. Guarded by {@code this}. */
    private final List<TestSelection> cutShort = new ArrayList<>();

    /**
     * Creates a pool.
     *
     * @param results receives each test's result, on several threads
     */
    SuiteWorkerPool(Settings settings, Consumer<TestResult> results) {
        this.settings = settings;
        this.results = results;
    }

    /** Runs the tests, and returns the selections that were not finished by the deadline. */
    List<TestSelection> run(List<TestSelection> selections)
            throws IOException, InterruptedException, ExecutionException {
        selections.forEach(selection -> unclaimed.put(selection, 0));
        Path scratch = Files.createTempDirectory("flink-suite");
        ExecutorService threads = Executors.newCachedThreadPool();
        try {
            List<String> options = new ArrayList<>(settings.jvmOptions);
            options.add(
                    "-D"
                            + TestClaims.FOLDER
                            + "="
                            + Files.createDirectory(scratch.resolve("claims")));
            List<Callable<Void>> workers =
                    IntStream.rangeClosed(1, settings.processes)
                            .mapToObj(number -> settings.logs.resolve("worker-" + number + ".log"))
                            .<Callable<Void>>map(log -> () -> work(scratch, log, options))
                            .toList();
            for (Future<Void> worker : threads.invokeAll(workers)) {
                worker.get();
            }
        } finally {
            threads.shutdown();
            FileUtils.deleteDirectoryQuietly(scratch.toFile());
        }
        return selections.stream()
                .filter(
                        selection ->
                                unclaimed.containsKey(selection) || cutShort.contains(selection))
                .toList();
    }

    private Void work(Path scratch, Path log, List<String> options)
            throws IOException, InterruptedException {
        Files.writeString(log, "");
        Optional<TestSelection> next = assignSelection();
        while (next.isPresent()) {
            try (SuiteWorkerProcess worker = new SuiteWorkerProcess(scratch, log, options)) {
                Ending ending = Ending.DONE;
                while (next.isPresent() && ending == Ending.DONE) {
                    ending =
                            worker.run(
                                    next.get(), settings.testTimeout, settings.deadline, results);
                    releaseSelection(next.get(), ending);
                    next = assignSelection();
                }
            }
        }
        return null;
    }

    /**
     * Assigns the selection with the fewest workers. Returns empty if none is left or time is up.
     */
    private synchronized Optional<TestSelection> assignSelection() {
        Optional<TestSelection> next =
                unclaimed.entrySet().stream()
                        .min(Map.Entry.comparingByValue())
                        .map(Map.Entry::getKey)
                        .filter(selection -> Instant.now().isBefore(settings.deadline));
        next.ifPresent(selection -> unclaimed.merge(selection, 1, Integer::sum));
        return next;
    }

    private synchronized void releaseSelection(TestSelection selection, Ending ending) {
        switch (ending) {
            case DONE, BROKEN -> unclaimed.remove(selection);
            case INTERRUPTED -> unclaimed.computeIfPresent(selection, (key, count) -> count - 1);
            case OUT_OF_TIME -> cutShort.add(selection);
        }
    }
}

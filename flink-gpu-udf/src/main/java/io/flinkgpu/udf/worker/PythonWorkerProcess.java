package io.flinkgpu.udf.worker;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.engine.cudf.DeviceChoice;
import io.flinkgpu.core.system.Libc;
import java.io.BufferedReader;
import java.io.EOFException;
import java.io.IOException;
import java.io.Writer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.util.TimeUtils;

/**
 * The child process that runs {@code flink_gpu._worker}. It answers each line of JSON on its
 * standard input with one on its standard output, and opens no other channel.
 *
 * <p>Its {@link PythonWorker} owns it. That worker's I/O thread starts the process and makes every
 * call to {@link #exchange}, and Linux kills the process when that thread ends.
 */
final class PythonWorkerProcess {
    private static final String GREETING = "flink-gpu worker ";

    /**
     * The script that starts the worker. It puts the package's folder first on Python's path, and
     * removes the working directory, which is there as an empty string. Under PYTHONSAFEPATH that
     * entry is absent, so the script must not simply overwrite the first one.
     */
    private static final String LAUNCH =
            "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)];"
                    + " from flink_gpu._worker import main; main()";

    private static final Duration GRACE = Duration.ofSeconds(2);

    /** A process that a signal has ended has this exit code plus the signal's number. */
    private static final int SIGNAL_EXIT_BASE = 128;

    private final Process process;
    private final BufferedReader replies;
    private final Writer requests;
    private final WorkerLog log;
    private final Duration timeout;
    private final CompletableFuture<?> ended;

    /**
     * The process id of the interpreter, which is also that of its process group, or 0 if unknown.
     * It differs from the child's own id if the executable is a wrapper that forks.
     */
    private volatile int interpreterPid;

    private boolean greeted;

    private volatile boolean timedOut;

    /**
     * Starts the process.
     *
     * @param folder contains the package {@code flink_gpu}. Its parent is private to this worker.
     * @param timeout how long to wait for each reply
     */
    PythonWorkerProcess(String executable, Path folder, Duration timeout) throws IOException {
        this.timeout = timeout;
        ProcessBuilder builder =
                new ProcessBuilder(executable, "-u", "-X", "utf8", "-c", LAUNCH, folder.toString());
        // A worker is killed by a signal and never removes its temporary files, so they go into the
        // folder that the JVM deletes.
        builder.environment()
                .put("TMPDIR", Files.createDirectories(folder.resolveSibling("tmp")).toString());
        // Without these thresholds, glibc returns a batch's temporary arrays to the system, and the
        // next batch page-faults them in again.
        builder.environment().putIfAbsent("MALLOC_MMAP_THRESHOLD_", String.valueOf(32 << 20));
        builder.environment().putIfAbsent("MALLOC_TRIM_THRESHOLD_", String.valueOf(64 << 20));
        builder.environment().putAll(DeviceChoice.environment());
        process = builder.start();
        replies = process.inputReader(UTF_8);
        requests = process.outputWriter(UTF_8);
        log = new WorkerLog(process.getErrorStream(), Thread.currentThread().getName());
        // Kill the whole process group, so that no child of a function lives on or keeps the pipes
        // open.
        ended = process.onExit().thenRun(() -> signal(-interpreterPid, Libc.SIGKILL));
    }

    /**
     * Thrown when the process has ended or timed out without a reply. The message continues a
     * sentence that begins with a function's name.
     */
    static final class WorkerLostException extends Exception {
        private static final long serialVersionUID = 1L;

        WorkerLostException(String message) {
            super(message);
        }
    }

    /** Sends one request and waits for its reply. Kills the process if that exceeds the timeout. */
    String exchange(String request) throws WorkerLostException, InterruptedException {
        CompletableFuture<Boolean> answered = new CompletableFuture<>();
        var unused =
                answered.completeOnTimeout(false, timeout.toMillis(), TimeUnit.MILLISECONDS)
                        .thenAccept(this::killUnlessAnswered);
        try {
            awaitGreeting();
            requests.write(request + "\n");
            requests.flush();
            String reply = replies.readLine();
            if (reply != null && answered.complete(true)) {
                return reply;
            }
        } catch (IOException e) {
            // The pipe has broken. The process's exit code and output explain why.
        } finally {
            answered.complete(true);
        }
        throw new WorkerLostException(whyEnded());
    }

    /**
     * Reads up to the greeting with the interpreter's process id, on first use. A wrapper script or
     * the interpreter's start-up may print other lines before it, which are logged.
     */
    private void awaitGreeting() throws IOException {
        while (!greeted) {
            String line = replies.readLine();
            if (line == null) {
                throw new EOFException();
            } else if (line.startsWith(GREETING)) {
                greeted = true;
                int id = Integer.parseInt(line.substring(GREETING.length()));
                interpreterPid = isChildOrDescendant(id) ? id : 0;
            } else if (!line.isEmpty()) {
                log.add(line);
            }
        }
    }

    /**
     * Returns whether the id is that of the child or one of its descendants. If a wrapper runs
     * Python in its own PID namespace, the id that Python reports means another process here.
     */
    private boolean isChildOrDescendant(int id) {
        return id == process.pid() || process.descendants().anyMatch(each -> each.pid() == id);
    }

    private void killUnlessAnswered(boolean answered) {
        if (!answered) {
            timedOut = true;
            // On this signal the worker prints the traceback of each thread, and exits.
            signal(interpreterPid, Libc.SIGUSR1);
            var unused =
                    process.onExit()
                            .completeOnTimeout(process, GRACE.toMillis(), TimeUnit.MILLISECONDS)
                            .thenRun(this::kill);
        }
    }

    private String whyEnded() throws InterruptedException {
        if (!process.waitFor(GRACE.toMillis(), TimeUnit.MILLISECONDS)) {
            kill();
        }
        int code = process.waitFor();
        if (timedOut) {
            return String.format(
                    "gave no answer within %s, which is %s.%s",
                    TimeUtils.formatWithHighestUnit(timeout),
                    GpuOptions.PYTHON_TIMEOUT.key(),
                    log.outputTail());
        }
        return String.format(
                "lost its worker, which %s with exit code %d%s.%s",
                greeted ? "ended" : "failed to start",
                code,
                code > SIGNAL_EXIT_BASE ? " (signal " + (code - SIGNAL_EXIT_BASE) + ")" : "",
                log.outputTail());
    }

    private static void signal(int target, int signal) {
        // A signal to process 0 would go to the JVM's own process group.
        if (target != 0) {
            Libc.kill(target, signal);
        }
    }

    /**
     * Kills the process and its descendants, from any thread. The pipes stay open, so that the
     * remaining output can be read.
     */
    void kill() {
        if (process.isAlive()) {
            process.descendants().forEach(ProcessHandle::destroyForcibly);
            process.toHandle().destroyForcibly();
        }
    }

    /** Returns a future that completes once the process has ended and its group has been killed. */
    CompletableFuture<?> ended() {
        return ended;
    }
}

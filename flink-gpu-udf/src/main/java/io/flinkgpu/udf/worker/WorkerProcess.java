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
 * An interpreter that runs {@code flink_gpu._worker}. It answers each line of JSON on its standard
 * input with one on its standard output, and opens nothing else. One thread starts it and does all
 * the talking; the kernel ends the process with that thread.
 */
final class WorkerProcess {
    private static final String GREETING = "flink-gpu worker ";

    /**
     * The package's folder takes the place of the working directory, which Python puts first on its
     * path as an empty string. Under PYTHONSAFEPATH there is none, and the first entry must stay.
     */
    private static final String LAUNCH =
            "import sys; sys.path[:] = [sys.argv[1], *filter(None, sys.path)];"
                    + " from flink_gpu._worker import main; main()";

    private static final Duration GRACE = Duration.ofSeconds(2);

    /** The exit code of a process that a signal has ended is the signal's number and this. */
    private static final int SIGNALLED = 128;

    private final Process process;
    private final BufferedReader replies;
    private final Writer requests;
    private final WorkerLog log;
    private final Duration timeout;
    private final CompletableFuture<?> ended;

    /** That of the interpreter and of its process group, or 0. The executable may be a wrapper. */
    private volatile int interpreter;

    private boolean greeted;

    private volatile boolean hung;

    /** The folder has the package {@code flink_gpu}, and its parent is the worker's own. */
    WorkerProcess(String executable, Path folder, Duration timeout) throws IOException {
        this.timeout = timeout;
        ProcessBuilder builder =
                new ProcessBuilder(executable, "-u", "-X", "utf8", "-c", LAUNCH, folder.toString());
        // A worker ends by a signal, so it never removes its own temporary files.
        builder.environment()
                .put("TMPDIR", Files.createDirectories(folder.resolveSibling("tmp")).toString());
        // Or glibc gives a batch's temporary arrays back, and faults them in again for the next.
        builder.environment().putIfAbsent("MALLOC_MMAP_THRESHOLD_", String.valueOf(32 << 20));
        builder.environment().putIfAbsent("MALLOC_TRIM_THRESHOLD_", String.valueOf(64 << 20));
        builder.environment().putAll(DeviceChoice.environment());
        process = builder.start();
        replies = process.inputReader(UTF_8);
        requests = process.outputWriter(UTF_8);
        log = new WorkerLog(process.getErrorStream(), Thread.currentThread().getName());
        // What a function has started must neither live on nor keep the pipes open.
        ended = process.onExit().thenRun(() -> signal(-interpreter, Libc.SIGKILL));
    }

    /** Why there is no reply, as the rest of a sentence about a function. */
    static final class Lost extends Exception {
        private static final long serialVersionUID = 1L;

        Lost(String message) {
            super(message);
        }
    }

    String exchange(String request) throws Lost, InterruptedException {
        CompletableFuture<Boolean> answered = new CompletableFuture<>();
        var unused =
                answered.completeOnTimeout(false, timeout.toMillis(), TimeUnit.MILLISECONDS)
                        .thenAccept(this::endUnless);
        try {
            awaitGreeting();
            requests.write(request + "\n");
            requests.flush();
            String reply = replies.readLine();
            if (reply != null && answered.complete(true)) {
                return reply;
            }
        } catch (IOException e) {
            // The pipe has broken, and the process's end tells why.
        } finally {
            answered.complete(true);
        }
        throw new Lost(whyEnded());
    }

    /** A wrapper, or the interpreter's start-up, may print before it. */
    private void awaitGreeting() throws IOException {
        while (!greeted) {
            String line = replies.readLine();
            if (line == null) {
                throw new EOFException();
            } else if (line.startsWith(GREETING)) {
                greeted = true;
                int id = Integer.parseInt(line.substring(GREETING.length()));
                interpreter = isOwn(id) ? id : 0;
            } else if (!line.isEmpty()) {
                log.add(line);
            }
        }
    }

    /** Behind a wrapper with a process namespace of its own, the number means another process. */
    private boolean isOwn(int id) {
        return id == process.pid() || process.descendants().anyMatch(each -> each.pid() == id);
    }

    private void endUnless(boolean answered) {
        if (!answered) {
            hung = true;
            // It prints the traceback of each thread, and ends.
            signal(interpreter, Libc.SIGUSR1);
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
        if (hung) {
            return String.format(
                    "gave no answer within %s, which is %s.%s",
                    TimeUtils.formatWithHighestUnit(timeout),
                    GpuOptions.PYTHON_TIMEOUT.key(),
                    log.lastWords());
        }
        return String.format(
                "lost its worker, which %s with exit code %d%s.%s",
                greeted ? "ended" : "failed to start",
                code,
                code > SIGNALLED ? " (signal " + (code - SIGNALLED) + ")" : "",
                log.lastWords());
    }

    private static void signal(int target, int signal) {
        // To 0 a signal would go to this process's own group.
        if (target != 0) {
            Libc.kill(target, signal);
        }
    }

    /** Any thread may call this. It leaves the pipes to be read to their ends. */
    void kill() {
        if (process.isAlive()) {
            process.descendants().forEach(ProcessHandle::destroyForcibly);
            process.toHandle().destroyForcibly();
        }
    }

    /** Completes once the process has ended, and its group was killed. */
    CompletableFuture<?> ended() {
        return ended;
    }
}

package io.flinkgpu.udf.worker;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.function.FunctionException;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.TimeUnit;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ConfigurationUtils;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.util.FileUtils;
import org.apache.flink.util.concurrent.ExecutorThreadFactory;
import org.jspecify.annotations.Nullable;

/**
 * A Python process with a folder of its own, and the slots that it maps. Requests are answered in
 * their order. A thread of its own carries them, so the caller never waits for a pipe.
 */
@Internal
public final class Worker implements Resource {
    /** The files of the package {@code flink_gpu}. */
    static final List<String> MODULES =
            List.of(
                    "__init__",
                    "_arrow",
                    "_calls",
                    "_column",
                    "_device",
                    "_embedding",
                    "_function",
                    "_library",
                    "_pandas",
                    "_pickling",
                    "_regions",
                    "_substrait",
                    "_wire",
                    "_worker");

    private static final ObjectMapper JSON = new ObjectMapper();
    private static final Duration FAREWELL = Duration.ofSeconds(2);

    private final Path folder;
    private final ExecutorService courier;
    private final CompletableFuture<WorkerProcess> process;
    private final List<Slot> slots = new ArrayList<>();
    private CompletableFuture<?> latest = CompletableFuture.completedFuture(true);

    /** What became of the process. Only the courier uses it. */
    private @Nullable String loss;

    /** Begins to start the interpreter of {@code gpu.python.executable}. */
    public Worker(Configuration config) throws IOException {
        Path parent =
                Files.createDirectories(
                        Path.of(ConfigurationUtils.parseTempDirectories(config)[0]));
        folder = Files.createTempDirectory(parent, "flink-gpu-python").toAbsolutePath();
        courier =
                Executors.newSingleThreadExecutor(
                        new ExecutorThreadFactory(
                                "Python worker of " + Thread.currentThread().getName()));
        process = CompletableFuture.supplyAsync(() -> start(config), courier);
    }

    private WorkerProcess start(Configuration config) {
        String executable = config.get(GpuOptions.PYTHON_EXECUTABLE);
        try {
            Path target = Files.createDirectories(folder.resolve("runtime/flink_gpu"));
            for (String module : MODULES) {
                try (InputStream source =
                        Worker.class.getResourceAsStream(
                                "/io/flinkgpu/udf/python/flink_gpu/" + module + ".py")) {
                    Files.copy(requireNonNull(source, module), target.resolve(module + ".py"));
                }
            }
            return new WorkerProcess(
                    executable, folder.resolve("runtime"), config.get(GpuOptions.PYTHON_TIMEOUT));
        } catch (IOException e) {
            throw new FunctionException(
                    String.format(
                            "has no worker: %s. Set %s, which is '%s', to a Python with pyarrow.",
                            e.getMessage(), GpuOptions.PYTHON_EXECUTABLE.key(), executable));
        }
    }

    static ObjectNode message() {
        return JSON.createObjectNode();
    }

    static ObjectNode request(String operation) {
        return message().put("operation", operation);
    }

    /** A request about the functions of a library. */
    ObjectNode request(String operation, Library library) throws IOException {
        return request(operation).set("library", library.unpack(folder));
    }

    /** What a library's functions declare. This runs the top level of its files. */
    public JsonNode describe(Library library) throws IOException, InterruptedException {
        String subject = "Python code " + library.entries();
        return await(send(subject, request("describe", library))).get("functions");
    }

    /**
     * The reply, or a {@link FunctionException} with a sentence about the subject.
     *
     * @param subject such as "Python function f"
     */
    CompletableFuture<JsonNode> send(String subject, ObjectNode request) {
        CompletableFuture<JsonNode> reply = new CompletableFuture<>();
        courier.execute(
                () -> {
                    try {
                        reply.complete(exchange(subject, request));
                    } catch (Throwable e) {
                        reply.completeExceptionally(e);
                    }
                });
        latest = reply;
        return reply;
    }

    private JsonNode exchange(String subject, ObjectNode request)
            throws IOException, InterruptedException {
        if (loss != null) {
            throw new FunctionException(loss);
        }
        try {
            JsonNode reply = JSON.readTree(process.join().exchange(request.toString()));
            if (reply.has("error")) {
                throw new FunctionException(subject + " " + reply.get("error").asText());
            }
            return reply;
        } catch (WorkerProcess.Lost | CompletionException e) {
            // Other functions of the task name the one that was at work, whichever fails it first.
            loss = subject + " " + requireNonNullElse(e.getCause(), e).getMessage();
            throw new FunctionException(loss);
        }
    }

    static JsonNode await(CompletableFuture<JsonNode> reply) throws InterruptedException {
        try {
            return reply.get();
        } catch (ExecutionException e) {
            throw e.getCause() instanceof FunctionException known
                    ? new FunctionException(String.valueOf(known.getMessage()))
                    : new FunctionException("The Python worker failed: " + e.getCause(), e);
        }
    }

    /** A slot that lasts as long as the worker. */
    Slot newSlot(Transport transport) {
        slots.add(new Slot(slots.size(), transport::allocate));
        return slots.get(slots.size() - 1);
    }

    /** An idle worker may close its functions. The memory goes only once nothing can use it. */
    @Override
    public void close() {
        if (latest.isDone()) {
            send("Python", request("close"))
                    .completeOnTimeout(message(), FAREWELL.toMillis(), TimeUnit.MILLISECONDS)
                    .exceptionally(failure -> message())
                    .join();
        }
        process.thenCompose(
                        started -> {
                            started.kill();
                            return started.ended();
                        })
                .handle((ended, neverStarted) -> true)
                .join();
        courier.shutdownNow();
        FileUtils.deleteDirectoryQuietly(folder.toFile());
        try (Scope all = new Scope()) {
            slots.forEach(all::own);
        }
    }
}

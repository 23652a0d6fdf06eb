package io.flinkgpu.udf.worker;

import io.flinkgpu.core.function.BatchFunction;
import io.flinkgpu.core.function.PendingResult;
import io.flinkgpu.core.runtime.TaskRuntime;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.udf.arrow.ArrowTypes;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.metrics.Counter;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;
import org.apache.flink.table.types.logical.RowType;

/** A function in its task's worker. A call returns once its arguments are in a slot. */
@Internal
public final class RemoteFunction implements BatchFunction.Instance {
    private final TaskWorker shared;
    private final Worker worker;
    private final String subject;
    private final RowType inputs;
    private final RowType results;
    private final Transport transport;
    private final Counter batches;
    private final Deque<Slot> free = new ArrayDeque<>();
    private final int number;

    /**
     * What a worker needs to know of a function.
     *
     * @param inputs the columns of a call's table
     * @param onDevice whether it takes the engine's own columns, and not Arrow's
     */
    public record Declaration(
            Library library, String name, RowType inputs, RowType results, boolean onDevice) {}

    /** Waits until the worker has loaded the function. */
    public RemoteFunction(Declaration function, RuntimeContext context, TaskRuntime runtime)
            throws IOException, InterruptedException {
        subject = "Python function " + function.name();
        inputs = function.inputs();
        results = function.results();
        transport =
                function.onDevice() ? new DeviceTransport(runtime.engine()) : new ArrowTransport();
        boolean byHandle = function.onDevice() && runtime.engine().kernels().isPresent();
        batches =
                context.getMetricGroup()
                        .addGroup("function", function.name())
                        .counter(byHandle ? "numPythonBatchesOnDevice" : "numPythonBatchesOnHost");
        shared =
                TaskWorker.of(
                        context.getTaskInfo(), Configuration.fromMap(runtime.config().toMap()));
        worker = shared.worker;
        try {
            ObjectNode request =
                    worker.request("open", function.library())
                            .put("name", function.name())
                            .put("gpu", byHandle)
                            .put("inputs", ArrowTypes.schemaOf(inputs).serializeAsMessage())
                            .put("results", ArrowTypes.schemaOf(results).serializeAsMessage());
            number = Worker.await(worker.send(subject, request)).get("function").asInt();
        } catch (IOException | InterruptedException | RuntimeException e) {
            shared.close();
            throw e;
        }
    }

    @Override
    public PendingResult call(GpuTable arguments) throws IOException {
        Slot slot = free.isEmpty() ? worker.newSlot(transport) : free.pop();
        JsonNode layout = transport.write(arguments, inputs, slot);
        batches.inc();
        return new Call(
                slot,
                worker.send(
                        subject,
                        slot.request("call").put("function", number).set("layout", layout)));
    }

    private final class Call implements PendingResult {
        private final Slot slot;
        private CompletableFuture<JsonNode> reply;

        Call(Slot slot, CompletableFuture<JsonNode> reply) {
            this.slot = slot;
            this.reply = reply;
        }

        @Override
        public CompletableFuture<?> ready() {
            return reply;
        }

        @Override
        public GpuTable get() throws IOException, InterruptedException {
            JsonNode answer = Worker.await(reply);
            if (answer.has("needs")) {
                // The worker has kept a result that is larger than the slot.
                var unused = slot.withRoom(answer.get("needs").asLong());
                reply = worker.send(subject, slot.request("deliver"));
                answer = Worker.await(reply);
            }
            return transport.read(answer.get("layout"), results, slot.answered());
        }

        /** A slot that the worker may still use is left to it. */
        @Override
        public void close() {
            if (reply.isDone()) {
                free.push(slot);
            }
        }
    }

    @Override
    public void close() {
        shared.close();
    }
}

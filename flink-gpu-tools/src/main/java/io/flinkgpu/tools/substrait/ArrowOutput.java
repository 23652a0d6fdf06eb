package io.flinkgpu.tools.substrait;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.function.PendingResult;
import io.flinkgpu.core.function.Signature;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.runtime.TaskRuntime;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.udf.arrow.ArrowTypes;
import io.flinkgpu.udf.arrow.TableToArrow;
import java.io.IOException;
import java.io.PrintStream;
import java.nio.channels.Channels;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.ipc.ArrowStreamWriter;
import org.apache.arrow.vector.ipc.WriteChannel;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.ipc.message.IpcOption;
import org.apache.arrow.vector.ipc.message.MessageSerializer;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.streaming.api.functions.sink.v2.DiscardingSink;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.function.ThrowingConsumer;

/**
 * A table function that writes each batch to an Arrow IPC stream, and returns no rows. The job must
 * run in this process. Its task threads take turns by locking the stream.
 */
record ArrowOutput(UUID id, Signature signature) implements DeclaredFunction {
    /**
     * The output stream of each running job. It is static because Flink runs a serialized copy of
     * the function, which finds its stream by id.
     */
    private static final Map<UUID, PrintStream> TARGETS = new ConcurrentHashMap<>();

    private static final RowType NOTHING = Schemas.parse("nothing BOOLEAN");

    /**
     * Runs the job of {@code rows} on a cluster in this process, and writes the rows to {@code
     * out}. The IPC end-of-stream marker is written only if the job succeeds.
     */
    static void run(GpuStream rows, PrintStream out) throws Exception {
        ArrowOutput output =
                new ArrowOutput(
                        UUID.randomUUID(), new Signature("the result", rows.schema(), NOTHING));
        rows.map(() -> output).toRowData().sinkTo(new DiscardingSink<>());
        write(
                out,
                channel ->
                        MessageSerializer.serialize(channel, ArrowTypes.schemaOf(rows.schema())));
        TARGETS.put(output.id, out);
        try {
            rows.environment().execute("substrait");
        } finally {
            TARGETS.remove(output.id);
        }
        write(out, channel -> ArrowStreamWriter.writeEndOfStream(channel, IpcOption.DEFAULT));
    }

    private static void write(PrintStream out, ThrowingConsumer<WriteChannel, IOException> message)
            throws IOException {
        synchronized (out) {
            message.accept(new WriteChannel(Channels.newChannel(out)));
            if (out.checkError()) {
                throw new IOException("Standard output is closed or full.");
            }
        }
    }

    @Override
    public Instance open(RuntimeContext context, TaskRuntime runtime) {
        PrintStream out = requireNonNull(TARGETS.get(id));
        BufferAllocator allocator = new RootAllocator();
        return new Instance() {
            @Override
            public PendingResult call(GpuTable table) throws IOException {
                try (Scope scope = new Scope();
                        ArrowRecordBatch batch =
                                TableToArrow.view(
                                        table.viewOnHost(scope), signature.inputs(), allocator)) {
                    write(out, channel -> MessageSerializer.serialize(channel, batch));
                }
                return PendingResult.of(HostTable.of(NOTHING, List.of()));
            }

            @Override
            public void close() {
                allocator.close();
            }
        };
    }

    @Override
    public boolean isDeterministic() {
        return false;
    }

    @Override
    public String description() {
        return "Arrow IPC to standard output";
    }
}

package io.flinkgpu.udf.worker;

import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.udf.arrow.ArrowToTable;
import io.flinkgpu.udf.arrow.TableToArrow;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.ByteChannel;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.arrow.vector.ipc.ReadChannel;
import org.apache.arrow.vector.ipc.WriteChannel;
import org.apache.arrow.vector.ipc.message.ArrowRecordBatch;
import org.apache.arrow.vector.ipc.message.MessageSerializer;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.table.types.logical.RowType;

/** Passes a table as a record batch message of Arrow's IPC format, in shared host memory. */
final class ArrowTransport implements TableTransport {
    /** An upper bound for a message's metadata, apart from what each buffer adds to it. */
    private static final int HEADER_BYTES = 1024;

    private static final int BYTES_PER_BUFFER = 48;

    @Override
    public SharedMemoryRegion allocate(long bytes) {
        return SharedMemoryRegion.onHost(bytes);
    }

    @Override
    public JsonNode write(GpuTable table, RowType schema, CallSlot slot) throws IOException {
        try (BufferAllocator allocator = new RootAllocator();
                Scope scope = new Scope();
                ArrowRecordBatch batch =
                        TableToArrow.view(table.viewOnHost(scope), schema, allocator)) {
            long maxBytes =
                    batch.computeBodyLength()
                            + HEADER_BYTES
                            + (long) BYTES_PER_BUFFER * batch.getBuffers().size();
            ByteBuffer target = slot.ensureCapacity(maxBytes).bytes(maxBytes);
            MessageSerializer.serialize(new WriteChannel(new BufferChannel(target)), batch);
            return PythonWorker.message().put("length", target.position());
        }
    }

    @Override
    public GpuTable read(JsonNode layout, RowType schema, SharedMemoryRegion region)
            throws IOException {
        ByteBuffer source = region.bytes(layout.get("length").asLong());
        try (BufferAllocator allocator = new RootAllocator();
                ArrowRecordBatch batch =
                        MessageSerializer.deserializeRecordBatch(
                                new ReadChannel(new BufferChannel(source)), allocator)) {
            return ArrowToTable.table(batch, schema);
        }
    }

    private record BufferChannel(ByteBuffer memory) implements ByteChannel {
        @Override
        public int read(ByteBuffer target) {
            int count = Math.min(target.remaining(), memory.remaining());
            target.put(memory.slice(memory.position(), count));
            memory.position(memory.position() + count);
            return count == 0 && target.hasRemaining() ? -1 : count;
        }

        @Override
        public int write(ByteBuffer source) {
            int count = source.remaining();
            memory.put(source);
            return count;
        }

        @Override
        public boolean isOpen() {
            return true;
        }

        @Override
        public void close() {}
    }
}

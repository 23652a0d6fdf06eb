package io.flinkgpu.formats.encode;

import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.resource.Resource;
import java.nio.IntBuffer;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/** The messages of a table's first rows, in host memory. */
@Internal
public final class Encoded implements Resource {
    private final HostBuffer messages;
    private final IntBuffer ends;

    /** As in rows.cuh, a message takes one byte more than it has, and a row without one none. */
    Encoded(HostBuffer messages, IntBuffer ends) {
        this.messages = messages;
        this.ends = ends;
    }

    public int rows() {
        return ends.limit();
    }

    /** A copy of a row's message; null if that is left to Flink's serializer. */
    public byte @Nullable [] get(int row) {
        int start = row == 0 ? 0 : ends.get(row - 1);
        if (ends.get(row) == start) {
            return null;
        }
        byte[] message = new byte[ends.get(row) - start - 1];
        messages.bytes().get(start, message);
        return message;
    }

    @Override
    public void close() {
        messages.close();
    }
}

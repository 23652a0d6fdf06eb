package io.flinkgpu.udf.worker;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.memory.SharedBuffer;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.system.Libc;
import io.flinkgpu.core.system.Natives;
import java.nio.ByteBuffer;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.node.ObjectNode;

/**
 * Memory that this process owns and a worker maps.
 *
 * @param description how the worker finds it
 */
record Region(long address, long size, ObjectNode description, Resource owner) implements Resource {
    /**
     * It has no name, so nothing is left of it after a crash, and the size of {@code /dev/shm} does
     * not matter.
     */
    static Region onHost(long size) {
        int descriptor =
                (int) Libc.check(Libc.memfd_create("flink-gpu", Libc.MFD_CLOEXEC), "memfd_create");
        try {
            Libc.check(Libc.ftruncate(descriptor, size), "ftruncate");
            long address =
                    Libc.check(
                            Libc.mmap(
                                    0, size, Libc.PROT_READ_WRITE, Libc.MAP_SHARED, descriptor, 0),
                            "mmap");
            return new Region(
                    address,
                    size,
                    Worker.message()
                            .put("size", size)
                            .put(
                                    "path",
                                    "/proc/" + ProcessHandle.current().pid() + "/fd/" + descriptor),
                    () -> {
                        Libc.munmap(address, size);
                        Libc.close(descriptor);
                    });
        } catch (RuntimeException e) {
            Libc.close(descriptor);
            throw e;
        }
    }

    /** In the memory of the engine's tables, which for the cpu engine is the host's. */
    static Region of(Engine engine, long size) {
        SharedBuffer buffer = engine.memory().allocateShared(size).orElse(null);
        if (buffer == null) {
            return onHost(size);
        }
        try {
            return new Region(
                    buffer.address(),
                    size,
                    Worker.message().put("size", size).put("handle", buffer.handle()),
                    buffer);
        } catch (RuntimeException e) {
            buffer.close();
            throw e;
        }
    }

    /** The start of a region on the host. */
    ByteBuffer bytes(long length) {
        checkState(length <= size);
        return Natives.bytesAt(address, length);
    }

    @Override
    public void close() {
        owner.close();
    }
}

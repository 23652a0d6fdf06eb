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
 * A block of host or device memory that the JVM owns and a Python worker maps. Its {@link CallSlot}
 * closes it.
 *
 * @param description tells the worker how to map it: the size, and a path in {@code /proc} or a
 *     CUDA IPC handle
 * @param owner frees the memory
 */
record SharedMemoryRegion(long address, long size, ObjectNode description, Resource owner)
        implements Resource {
    /**
     * Allocates shared host memory as a {@code memfd}. That has no name in a file system, so a
     * crash leaves nothing behind, and the size of {@code /dev/shm} does not limit it.
     */
    static SharedMemoryRegion onHost(long size) {
        int descriptor =
                (int) Libc.check(Libc.memfd_create("flink-gpu", Libc.MFD_CLOEXEC), "memfd_create");
        try {
            Libc.check(Libc.ftruncate(descriptor, size), "ftruncate");
            long address =
                    Libc.check(
                            Libc.mmap(
                                    0, size, Libc.PROT_READ_WRITE, Libc.MAP_SHARED, descriptor, 0),
                            "mmap");
            return new SharedMemoryRegion(
                    address,
                    size,
                    PythonWorker.message()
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

    /**
     * Allocates shared memory where the engine keeps its tables: on the device for the cudf engine,
     * and on the host for the cpu engine.
     */
    static SharedMemoryRegion of(Engine engine, long size) {
        SharedBuffer buffer = engine.memory().allocateShared(size).orElse(null);
        if (buffer == null) {
            return onHost(size);
        }
        try {
            return new SharedMemoryRegion(
                    buffer.address(),
                    size,
                    PythonWorker.message().put("size", size).put("handle", buffer.handle()),
                    buffer);
        } catch (RuntimeException e) {
            buffer.close();
            throw e;
        }
    }

    /** Returns a view of the first bytes of this region, which must be in host memory. */
    ByteBuffer bytes(long length) {
        checkState(length <= size);
        return Natives.bytesAt(address, length);
    }

    @Override
    public void close() {
        owner.close();
    }
}

package io.flinkgpu.core.kernel;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import org.apache.flink.annotation.Internal;

/**
 * Identifies a CUDA kernel, which is declared with {@code FG_KERNEL} of kernel.cuh or with {@code
 * FG_WARP_KERNEL} of warp.cuh.
 *
 * @param owner a class in the jar that holds the PTX
 * @param module the base name of the source {@code src/main/cuda/MODULE.cu} and of the resource
 *     {@code io/flinkgpu/kernels/MODULE.ptx}
 */
@Internal
public record Kernel(Class<?> owner, String module, String name) {

    /** The number of threads in a block, which warp.cuh relies on. */
    public static final int BLOCK_THREADS = 128;

    private static final int WARP_THREADS = 32;

    /**
     * Returns the thread count for an {@code FG_WARP_KERNEL}, which takes one warp for each item.
     */
    public static int threadsForWarps(int items) {
        return Math.multiplyExact(items, WARP_THREADS);
    }

    public byte[] ptx() {
        String resource = "/io/flinkgpu/kernels/" + module + ".ptx";
        try (InputStream in = owner.getResourceAsStream(resource)) {
            return requireNonNull(in, resource + " is not on the class path.").readAllBytes();
        } catch (IOException e) {
            throw new UncheckedIOException("Cannot read " + resource, e);
        }
    }
}

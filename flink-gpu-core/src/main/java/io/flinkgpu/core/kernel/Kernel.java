package io.flinkgpu.core.kernel;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;
import java.io.UncheckedIOException;
import org.apache.flink.annotation.Internal;

/**
 * A kernel declared with {@code FG_KERNEL} of kernel.cuh.
 *
 * @param owner a class of the jar that holds the PTX
 * @param module the file's name: the source is {@code src/main/cuda/MODULE.cu} and the PTX is the
 *     resource {@code io/flinkgpu/kernels/MODULE.ptx}
 */
@Internal
public record Kernel(Class<?> owner, String module, String name) {

    /** The threads of a block, as warp.cuh expects them. */
    public static final int BLOCK_THREADS = 128;

    private static final int WARP_THREADS = 32;

    /** The threads to launch a kernel of {@code FG_WARP_KERNEL} with, for so many items. */
    public static int warps(int items) {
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

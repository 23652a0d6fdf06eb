package io.flinkgpu.state.tier;

import io.flinkgpu.core.resource.Resource;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.file.Path;
import java.util.UUID;
import java.util.function.IntFunction;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.util.IOUtils;

/**
 * A chunk's sealed pieces in a local file, for a chunk that leaves memory when it cannot be written
 * to keyed state. Its {@link TieredTable} owns it, and closing deletes the file. It is never part
 * of a checkpoint.
 */
final class SpillFile implements Resource {
    private final Path path;

    /** The offset of each piece, followed by the end of the last one. */
    private final long[] starts;

    private final Resource counted;

    private SpillFile(Path path, long[] starts, StateMetrics metrics) {
        this.path = path;
        this.starts = starts;
        this.counted = metrics.hold(Tier.FILE, starts[starts.length - 1]);
    }

    /** Writes the pieces to a new file in order, each as soon as the function returns it. */
    static SpillFile write(
            Path folder, int pieces, IntFunction<byte[]> sealed, StateMetrics metrics) {
        Path path = newPath(folder);
        long[] starts = new long[pieces + 1];
        // A FileChannel would be closed by an interrupt, and takes direct memory for each thread.
        try (OutputStream out = new FileOutputStream(path.toFile())) {
            for (int piece = 0; piece < pieces; piece++) {
                byte[] bytes = sealed.apply(piece);
                long start = System.nanoTime();
                out.write(bytes);
                metrics.disk.inc(System.nanoTime() - start);
                metrics.bytesToDisk.inc(bytes.length);
                starts[piece + 1] = starts[piece] + bytes.length;
            }
        } catch (IOException e) {
            IOUtils.deleteFileQuietly(path);
            throw failure(path, e);
        } catch (RuntimeException | Error e) {
            IOUtils.deleteFileQuietly(path);
            throw e;
        }
        return new SpillFile(path, starts, metrics);
    }

    byte[] read(int piece) {
        byte[] bytes = new byte[(int) (starts[piece + 1] - starts[piece])];
        try (RandomAccessFile in = new RandomAccessFile(path.toFile(), "r")) {
            in.seek(starts[piece]);
            in.readFully(bytes);
            return bytes;
        } catch (IOException e) {
            throw failure(path, e);
        }
    }

    static Path newPath(Path folder) {
        return folder.resolve("gpu-state-" + UUID.randomUUID());
    }

    static UncheckedIOException failure(Path path, IOException cause) {
        return new UncheckedIOException(
                String.format(
                        "Cannot access the table state file %s: %s. If the disk is full, make room"
                                + " or point %s to a larger one.",
                        path, cause, CoreOptions.TMP_DIRS.key()),
                cause);
    }

    @Override
    public void close() {
        counted.close();
        IOUtils.deleteFileQuietly(path);
    }
}

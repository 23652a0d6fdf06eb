package io.flinkgpu.state.tier;

import io.flinkgpu.core.resource.Resource;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.RandomAccessFile;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.UUID;
import java.util.function.IntFunction;
import org.apache.flink.configuration.CoreOptions;
import org.apache.flink.util.IOUtils;
import org.apache.flink.util.function.FunctionWithException;

/**
 * A local file that holds one chunk, with a record for each piece. Its {@link TieredTable} owns it,
 * and closing deletes the file. It is never part of a checkpoint. Any thread may read it.
 */
final class SpillFile implements Resource {
    /** Reads bytes of the records while the file is open. */
    interface RecordReader {
        /** Reads a part of one record to the start of an array. */
        void read(int piece, int offset, byte[] target, int length) throws IOException;
    }

    private final Path path;

    /** The offset of each record, followed by the end of the last one. */
    private final long[] starts;

    private final StateMetrics metrics;
    private final Resource counted;

    private SpillFile(Path path, long[] starts, StateMetrics metrics, Tier tier) {
        this.path = path;
        this.starts = starts;
        this.metrics = metrics;
        this.counted = metrics.hold(tier, starts[starts.length - 1]);
    }

    /**
     * Writes the records to a new file in order, each as soon as the function returns it.
     *
     * @param tier the tier in whose metrics the file counts
     */
    static SpillFile write(
            Path folder, int pieces, IntFunction<byte[]> records, StateMetrics metrics, Tier tier) {
        Path path = newPath(folder);
        long[] starts = new long[pieces + 1];
        // A FileChannel would be closed by an interrupt, and takes direct memory for each thread.
        try (OutputStream out = new FileOutputStream(path.toFile())) {
            for (int piece = 0; piece < pieces; piece++) {
                byte[] bytes = records.apply(piece);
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
        return new SpillFile(path, starts, metrics, tier);
    }

    /** Returns the whole record of a piece. */
    ByteBuffer read(int piece) {
        byte[] bytes = new byte[(int) (starts[piece + 1] - starts[piece])];
        return withReader(
                in -> {
                    in.read(piece, 0, bytes, bytes.length);
                    return ByteBuffer.wrap(bytes);
                });
    }

    /** Opens the file for as long as the work runs. */
    <T> T withReader(FunctionWithException<RecordReader, T, IOException> work) {
        // The nanoseconds and the bytes. The metrics are shared by all threads, and a read is tiny.
        long[] spent = new long[2];
        try (RandomAccessFile in = new RandomAccessFile(path.toFile(), "r")) {
            return work.apply(
                    (piece, offset, target, length) -> {
                        long start = System.nanoTime();
                        in.seek(starts[piece] + offset);
                        in.readFully(target, 0, length);
                        spent[0] += System.nanoTime() - start;
                        spent[1] += length;
                    });
        } catch (IOException e) {
            throw failure(path, e);
        } finally {
            metrics.disk.inc(spent[0]);
            metrics.bytesFromDisk.inc(spent[1]);
        }
    }

    static Path newPath(Path folder) {
        return folder.resolve("gpu-state-" + UUID.randomUUID());
    }

    static UncheckedIOException failure(Path path, IOException cause) {
        return new UncheckedIOException(
                String.format(
                        "Cannot access the table state file %s: %s. If the disk is full, make room"
                                + " or point %s to a larger one, and also"
                                + " state.backend.rocksdb.localdir if that is set.",
                        path, cause, CoreOptions.TMP_DIRS.key()),
                cause);
    }

    @Override
    public void close() {
        counted.close();
        IOUtils.deleteFileQuietly(path);
    }
}

package io.flinkgpu.state.tier;

import io.flinkgpu.core.resource.Resource;
import java.io.EOFException;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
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

    /** The JDK keeps a direct buffer for each thread, of the size of its largest read. */
    private static final int READ_BYTES = 128 << 10;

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
     * Writes the records to a new file in order, each as soon as the function returns it. A record
     * is an array up to the limit of the buffer that wraps it.
     *
     * @param tier the tier in whose metrics the file counts
     */
    static SpillFile write(
            Path folder,
            int pieces,
            IntFunction<ByteBuffer> records,
            StateMetrics metrics,
            Tier tier) {
        Path path = newPath(folder);
        long[] starts = new long[pieces + 1];
        // Any task's thread may write, and an interrupt would close a FileChannel.
        try (OutputStream out = new FileOutputStream(path.toFile())) {
            for (int piece = 0; piece < pieces; piece++) {
                ByteBuffer bytes = records.apply(piece);
                long start = System.nanoTime();
                out.write(bytes.array(), bytes.arrayOffset(), bytes.limit());
                metrics.disk.inc(System.nanoTime() - start);
                metrics.bytesToDisk.inc(bytes.limit());
                starts[piece + 1] = starts[piece] + bytes.limit();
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
        // Sum the time and the bytes here, because updating the shared metrics for each tiny read
        // would contend.
        long[] spent = new long[2];
        try (FileChannel in = FileChannel.open(path)) {
            return work.apply(
                    (piece, offset, target, length) -> {
                        long start = System.nanoTime();
                        readFully(in, starts[piece] + offset, target, length);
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

    private static void readFully(FileChannel in, long position, byte[] target, int length)
            throws IOException {
        for (int done = 0; done < length; ) {
            int count =
                    in.read(
                            ByteBuffer.wrap(target, done, Math.min(READ_BYTES, length - done)),
                            position + done);
            if (count < 0) {
                throw new EOFException("It is damaged: it is cut short");
            }
            done += count;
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

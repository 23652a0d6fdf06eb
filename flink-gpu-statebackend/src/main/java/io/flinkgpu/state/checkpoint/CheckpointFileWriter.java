package io.flinkgpu.state.checkpoint;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.table.Checksums;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import org.apache.flink.core.fs.CloseableRegistry;
import org.apache.flink.runtime.state.CheckpointStateOutputStream;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.CheckpointedStateScope;
import org.apache.flink.runtime.state.StateUtil;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.jspecify.annotations.Nullable;

/**
 * Writes the files of one checkpoint to its storage. One thread appends to one file after another.
 * Other threads close the full ones, since that is when a file system syncs or uploads them.
 */
final class CheckpointFileWriter {
    /**
     * The size of one write. The stream copies each array to native memory, which is faster if the
     * array fits the CPU's cache.
     */
    private static final int WRITE_BYTES = 256 << 10;

    private final CheckpointStreamFactory storage;
    private final CheckpointedStateScope scope;
    private final long fileBytes;
    private final LocalRecoveryCopy local;

    /** Closing this deletes all that was written. */
    private final CloseableRegistry written;

    private final Map<UUID, StreamStateHandle> files = new HashMap<>();
    private final OrderedWork<Map.Entry<UUID, StreamStateHandle>> closing;

    private @Nullable CheckpointStateOutputStream out;
    private UUID name = UUID.randomUUID();
    private long position;

    CheckpointFileWriter(
            CheckpointStreamFactory storage,
            CheckpointedStateScope scope,
            CheckpointSettings settings,
            ExecutorService pool,
            LocalRecoveryCopy local,
            CloseableRegistry written) {
        this.storage = storage;
        this.scope = scope;
        this.fileBytes = settings.fileBytesIn(storage);
        this.local = local;
        this.written = written;
        this.closing =
                new OrderedWork<>(
                        pool, settings::threads, file -> files.put(file.getKey(), file.getValue()));
    }

    /** Appends the parts of a blob, and returns where it is. */
    Extent append(List<byte[]> parts) throws IOException {
        if (out == null) {
            out = open(scope);
        }
        long offset = position;
        for (byte[] part : parts) {
            for (int at = 0; at < part.length; at += WRITE_BYTES) {
                out.write(part, at, Math.min(WRITE_BYTES, part.length - at));
            }
            position += part.length;
        }
        local.append(name, parts);
        byte[] head = parts.get(0);
        Extent extent =
                new Extent(
                        name,
                        offset,
                        position - offset,
                        head.length,
                        Checksums.crc32c(ByteBuffer.wrap(head)));
        if (position >= fileBytes) {
            endFile();
        }
        return extent;
    }

    /** Waits until all blobs are in storage, and returns their files. */
    Map<UUID, StreamStateHandle> finish() throws IOException {
        endFile();
        closing.finish();
        return files;
    }

    /** Writes a file that belongs to this checkpoint alone. */
    StreamStateHandle writeExclusive(byte[] bytes) throws IOException {
        CheckpointStateOutputStream stream = open(CheckpointedStateScope.EXCLUSIVE);
        stream.write(bytes);
        return close(stream);
    }

    private void endFile() throws IOException {
        CheckpointStateOutputStream full = out;
        UUID fullName = name;
        if (full != null) {
            out = null;
            name = UUID.randomUUID();
            position = 0;
            closing.submit(() -> Map.entry(fullName, close(full)));
        }
    }

    private CheckpointStateOutputStream open(CheckpointedStateScope where) throws IOException {
        CheckpointStateOutputStream stream = storage.createCheckpointStateOutputStream(where);
        // Closing a stream without taking its handle deletes its file.
        written.registerCloseable(stream);
        return stream;
    }

    private StreamStateHandle close(CheckpointStateOutputStream stream) throws IOException {
        StreamStateHandle handle = requireNonNull(stream.closeAndGetHandle());
        written.unregisterCloseable(stream);
        written.registerCloseable(() -> StateUtil.discardStateObjectQuietly(handle));
        return handle;
    }
}

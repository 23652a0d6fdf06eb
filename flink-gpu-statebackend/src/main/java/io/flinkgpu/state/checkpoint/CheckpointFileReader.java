package io.flinkgpu.state.checkpoint;

import java.io.ByteArrayOutputStream;
import java.io.Closeable;
import java.io.FileNotFoundException;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.util.UUID;
import org.apache.flink.core.fs.CloseableRegistry;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.runtime.state.filesystem.FileStateHandle;
import org.apache.flink.runtime.state.memory.ByteStreamStateHandle;
import org.apache.flink.util.IOUtils;
import org.apache.flink.util.function.FunctionWithException;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Reads the files of one restored handle, from their local copies if those are intact. Any thread
 * may use it. Its errors name the file.
 */
final class CheckpointFileReader {
    private static final Logger LOG = LoggerFactory.getLogger(CheckpointFileReader.class);

    /** Work on an open file, which may be repeated on another copy. */
    interface Reading<T> extends FunctionWithException<FSDataInputStream, T, IOException> {}

    private final CheckpointHandles.Content content;

    /** Closed when the task is cancelled, which ends the reads in progress. */
    private final CloseableRegistry openStreams;

    CheckpointFileReader(CheckpointHandles.Content content, CloseableRegistry openStreams) {
        this.content = content;
        this.openStreams = openStreams;
    }

    CheckpointHandles.Content content() {
        return content;
    }

    Manifest readManifest() throws IOException {
        return read(
                content.manifest(),
                "the manifest of table state",
                in -> {
                    // Under file merging, readAllBytes stops at 8 KiB: that stream answers an empty
                    // read with -1.
                    ByteArrayOutputStream bytes = new ByteArrayOutputStream();
                    in.transferTo(bytes);
                    return Manifest.read(bytes.toByteArray());
                });
    }

    /**
     * Opens a data file for some work.
     *
     * @param what the content, for an error message
     */
    <T> T read(UUID file, String what, Reading<T> work) throws IOException {
        Path folder = content.localFolder();
        Path copy = folder == null ? null : folder.resolve(file.toString());
        if (copy != null && Files.exists(copy)) {
            try {
                return read(
                        new FileStateHandle(new org.apache.flink.core.fs.Path(copy.toUri()), -1),
                        what,
                        work);
            } catch (IOException e) {
                if (openStreams.isClosed()) {
                    throw e;
                }
                LOG.warn("{} Reading from checkpoint storage instead.", e.getMessage());
                // Delete the damaged copy, or later checkpoints would hard-link it.
                IOUtils.deleteFileQuietly(copy);
            }
        }
        StreamStateHandle handle = content.files().get(file);
        if (handle == null) {
            throw new IOException(
                    String.format(
                            "Cannot read %s: the checkpoint's _metadata does not list its file %s.",
                            what, file));
        }
        return read(handle, what, work);
    }

    private <T> T read(StreamStateHandle file, String what, Reading<T> work) throws IOException {
        try (FSDataInputStream in = file.openInputStream();
                Closeable registration = openStreams.registerCloseableTemporarily(in)) {
            return work.apply(in);
        } catch (IOException e) {
            boolean missing =
                    e instanceof FileNotFoundException || e instanceof NoSuchFileException;
            throw new IOException(
                    String.format(
                            "Cannot read %s from the file %s. %s",
                            what,
                            nameOf(file),
                            missing
                                    ? "It is missing or not readable: " + e.getMessage()
                                    : e.getMessage()),
                    e);
        }
    }

    private static String nameOf(StreamStateHandle file) {
        // Flink keeps a small file inside the checkpoint's metadata.
        return file instanceof ByteStreamStateHandle
                ? "_metadata"
                : file.maybeGetPath().map(Object::toString).orElse(file.toString());
    }
}

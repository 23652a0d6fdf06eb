package io.flinkgpu.state.checkpoint;

import java.io.FileOutputStream;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.FileSystemException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.UUID;
import org.apache.flink.runtime.state.LocalRecoveryConfig;
import org.apache.flink.util.FileUtils;
import org.apache.flink.util.function.ThrowingConsumer;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The copy of one checkpoint's files on the TaskManager's disk, if local recovery is on. A file
 * that an earlier checkpoint has copied is a hard link. As in Flink's backends, a failure here
 * loses the copy and not the checkpoint. Only the thread of the upload uses it.
 */
final class LocalRecoveryCopy {
    private static final Logger LOG = LoggerFactory.getLogger(LocalRecoveryCopy.class);

    /** Null if local recovery is off, or the copy was given up. */
    private @Nullable Path folder;

    LocalRecoveryCopy(LocalRecoveryConfig config, long checkpointId, UUID backend) {
        if (config.isLocalBackupEnabled()) {
            folder =
                    config.getLocalStateDirectoryProvider()
                            .orElseThrow(LocalRecoveryConfig.localRecoveryNotEnabled())
                            .subtaskSpecificCheckpointDirectory(checkpointId)
                            .toPath()
                            .resolve(backend.toString());
            attempt(Files::createDirectories);
        }
    }

    @Nullable Path folder() {
        return folder;
    }

    void append(UUID file, List<byte[]> parts) {
        attempt(
                own -> {
                    try (OutputStream out =
                            new FileOutputStream(own.resolve(file.toString()).toFile(), true)) {
                        for (byte[] part : parts) {
                            out.write(part);
                        }
                    }
                });
    }

    /**
     * Adds the files that the checkpoint takes from earlier ones, where those have a copy. They
     * have none after a restore on another TaskManager, and a recovery then reads those files from
     * storage.
     */
    void addReused(BlobLocations reused) {
        Path earlier = reused.localFolder();
        for (UUID file : reused.files().keySet()) {
            Path source = earlier == null ? null : earlier.resolve(file.toString());
            if (source != null && Files.exists(source)) {
                attempt(own -> link(source, own.resolve(file.toString())));
            }
        }
    }

    private static void link(Path source, Path target) throws IOException {
        try {
            Files.createLink(target, source);
        } catch (FileSystemException e) {
            // Flink rotates checkpoints over its local folders, which may be on different disks.
            Files.copy(source, target);
        }
    }

    private void attempt(ThrowingConsumer<Path, IOException> step) {
        try {
            if (folder != null) {
                step.accept(folder);
            }
        } catch (IOException e) {
            LOG.warn(
                    "Cannot copy a checkpoint to {}, so a recovery from it will not be local.",
                    folder,
                    e);
            discard();
        }
    }

    void discard() {
        if (folder != null) {
            FileUtils.deleteDirectoryQuietly(folder.toFile());
            folder = null;
        }
    }
}

package io.flinkgpu.state.checkpoint;

import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.nio.file.Path;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.Callable;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.FutureTask;
import java.util.concurrent.RunnableFuture;
import java.util.function.IntSupplier;
import org.apache.flink.core.fs.CloseableRegistry;
import org.apache.flink.runtime.checkpoint.SnapshotType;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.CheckpointedStateScope;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.LocalRecoveryConfig;
import org.apache.flink.runtime.state.SnapshotResult;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.util.IOUtils;

/**
 * Runs the asynchronous phase of one subtask's checkpoints and native savepoints. Its backend owns
 * it.
 */
final class CheckpointUploader {
    private final UUID backendId = UUID.randomUUID();
    private final CheckpointSettings settings;
    private final ExecutorService pool;
    private final SharedFileLedger ledger;
    private final UploadThrottle throttle;

    CheckpointUploader(
            CheckpointSettings settings,
            ExecutorService pool,
            SharedFileLedger ledger,
            UploadThrottle throttle) {
        this.settings = settings;
        this.pool = pool;
        this.ledger = ledger;
        this.throttle = throttle;
    }

    /**
     * Returns the upload of a snapshot, for Flink to run or to cancel. It takes ownership of the
     * snapshot. Unless it succeeds, it leaves no file behind.
     */
    RunnableFuture<SnapshotResult<KeyedStateHandle>> upload(
            long id,
            OperatorSnapshot snapshot,
            CheckpointStreamFactory storage,
            SnapshotType type) {
        Upload upload = new Upload(id, snapshot, storage, type);
        if (upload.shared) {
            // The first checkpoint after a restore with NO_CLAIM is of the kind FORWARD.
            boolean full =
                    type.getSharingFilesStrategy() == SnapshotType.SharingFilesStrategy.FORWARD;
            ledger.begin(
                    id,
                    upload.blobs,
                    settings.fileBytesIn(storage),
                    file -> !full && storage.couldReuseStateHandle(file));
        }
        return new FutureTask<>(upload) {
            @Override
            protected void setException(Throwable failure) {
                upload.discard();
                super.setException(failure);
            }

            @Override
            protected void done() {
                // If the cancel comes just after the upload has ended, nobody gets the result, so
                // its files must be deleted too.
                if (isCancelled()) {
                    upload.discard();
                }
                snapshot.close();
            }
        };
    }

    private final class Upload implements Callable<SnapshotResult<KeyedStateHandle>> {
        private final long id;
        private final OperatorSnapshot snapshot;
        private final List<Blob> blobs;
        private final CheckpointStreamFactory storage;
        private final boolean savepoint;

        /** Whether later checkpoints may refer to this one's files. */
        private final boolean shared;

        /** Closing this stops the upload, and deletes all that it has written. */
        private final CloseableRegistry written = new CloseableRegistry();

        Upload(
                long id,
                OperatorSnapshot snapshot,
                CheckpointStreamFactory storage,
                SnapshotType type) {
            this.id = id;
            this.snapshot = snapshot;
            this.blobs = snapshot.blobs();
            this.storage = storage;
            this.savepoint = type.isSavepoint();
            this.shared =
                    settings.incremental()
                            && type.getSharingFilesStrategy()
                                    != SnapshotType.SharingFilesStrategy.NO_SHARING;
        }

        void discard() {
            ledger.aborted(id);
            // A cancel interrupts the upload's thread, and S3's and HDFS's clients would then not
            // delete.
            boolean interrupted = Thread.interrupted();
            IOUtils.closeQuietly(written);
            if (interrupted) {
                Thread.currentThread().interrupt();
            }
        }

        @Override
        public SnapshotResult<KeyedStateHandle> call() throws Exception {
            BlobLocations reused = shared ? ledger.plan(id) : BlobLocations.NONE;
            storage.reusePreviousStateHandle(reused.files().values());
            reused.extents().keySet().forEach(snapshot::release);
            LocalRecoveryCopy local =
                    new LocalRecoveryCopy(
                            savepoint
                                    ? LocalRecoveryConfig.BACKUP_AND_RECOVERY_DISABLED
                                    : settings.localRecovery(),
                            id,
                            backendId);
            try {
                return write(reused, local);
            } catch (IOException e) {
                local.discard();
                throw new IOException(
                        String.format(
                                "Cannot write table state to checkpoint %d in %s: %s. Earlier"
                                        + " checkpoints remain valid.",
                                id, storage, requireNonNullElse(e.getCause(), e).getMessage()),
                        e);
            } catch (RuntimeException | Error e) {
                local.discard();
                throw e;
            }
        }

        private SnapshotResult<KeyedStateHandle> write(
                BlobLocations reused, LocalRecoveryCopy local) throws IOException {
            CheckpointFileWriter writer =
                    new CheckpointFileWriter(
                            storage,
                            shared
                                    ? CheckpointedStateScope.SHARED
                                    : CheckpointedStateScope.EXCLUSIVE,
                            settings,
                            pool,
                            local,
                            written);
            Map<Blob, Extent> extents = new HashMap<>();
            Map<UUID, StreamStateHandle> files =
                    writeBlobs(
                            blobs.stream()
                                    .filter(blob -> !reused.extents().containsKey(blob))
                                    .toList(),
                            writer,
                            extents);
            local.addReused(reused);
            BlobLocations all = reused.plus(new BlobLocations(extents, files, local.folder()));
            byte[] manifest = Manifest.of(snapshot, all).toBytes();
            CheckpointHandles handles = new CheckpointHandles(backendId, id, snapshot.keyGroups());
            KeyedStateHandle remote =
                    handles.remote(writer.writeExclusive(manifest), files, shared, reused.files());
            Path folder = local.folder();
            written.registerCloseable(local::discard);
            ledger.uploaded(id, all);
            return folder == null
                    ? SnapshotResult.of(remote)
                    : SnapshotResult.withLocalState(
                            remote, handles.local(manifest, all.files(), shared, folder));
        }

        /** Writes blobs, puts their places in {@code extents}, and returns their files. */
        private Map<UUID, StreamStateHandle> writeBlobs(
                List<Blob> missing, CheckpointFileWriter writer, Map<Blob, Extent> extents)
                throws IOException {
            try (UploadThrottle.Progress progress = throttle.begin(!savepoint)) {
                OrderedWork<Map.Entry<Blob, List<byte[]>>> encoding =
                        new OrderedWork<>(
                                pool,
                                inFlight(missing),
                                encoded -> {
                                    extents.put(
                                            encoded.getKey(), writer.append(encoded.getValue()));
                                    snapshot.release(encoded.getKey());
                                    progress.advance(encoded.getKey().bytes());
                                });
                for (Blob blob : missing) {
                    encoding.submit(() -> Map.entry(blob, blob.encode()));
                }
                encoding.finish();
                return writer.finish();
            }
        }

        private IntSupplier inFlight(List<Blob> missing) {
            return missing.stream().max(Comparator.comparingLong(Blob::bytes)).orElse(null)
                            instanceof ChunkBlob largest
                    ? settings.chunksInFlight(largest.table().placement().tiers(), largest.bytes())
                    : settings::threads;
        }
    }
}

package io.flinkgpu.state.checkpoint;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.UUID;
import java.util.function.UnaryOperator;
import org.apache.flink.runtime.checkpoint.filemerging.FileMergingSnapshotManager;
import org.apache.flink.runtime.state.DirectoryStateHandle;
import org.apache.flink.runtime.state.IncrementalKeyedStateHandle.HandleAndLocalPath;
import org.apache.flink.runtime.state.IncrementalLocalKeyedStateHandle;
import org.apache.flink.runtime.state.IncrementalRemoteKeyedStateHandle;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.PlaceholderStreamStateHandle;
import org.apache.flink.runtime.state.StateObject;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.runtime.state.memory.ByteStreamStateHandle;
import org.jspecify.annotations.Nullable;

/**
 * Presents one subtask's checkpoint to Flink, which stores only handles of its own classes. Ours
 * have the classes of RocksDB's incremental handles, and are recognized by the manifest that they
 * hold.
 */
record CheckpointHandles(UUID backendId, long checkpointId, KeyGroupRange keyGroups) {
    /** Checkpoints hold this name. */
    private static final String MANIFEST = "flink-gpu-manifest";

    /** The manifest's name in a local handle whose files later checkpoints must not refer to. */
    private static final String EXCLUSIVE_MANIFEST = MANIFEST + "-exclusive";

    /**
     * What a restored handle refers to.
     *
     * @param shared the files that a later checkpoint may refer to
     * @param localFolder holds copies of the files, if this is a local recovery
     */
    record Content(
            StreamStateHandle manifest,
            Map<UUID, StreamStateHandle> files,
            Set<UUID> shared,
            @Nullable Path localFolder) {}

    /**
     * Returns the handle for the JobManager.
     *
     * @param shared whether later checkpoints may refer to the new files. If not, Flink deletes
     *     them with this checkpoint.
     */
    KeyedStateHandle remote(
            StreamStateHandle manifest,
            Map<UUID, StreamStateHandle> newFiles,
            boolean shared,
            Map<UUID, StreamStateHandle> reusedFiles)
            throws IOException {
        List<HandleAndLocalPath> sharedFiles = new ArrayList<>();
        List<HandleAndLocalPath> ownFiles =
                new ArrayList<>(List.of(HandleAndLocalPath.of(manifest, MANIFEST)));
        (shared ? sharedFiles : ownFiles).addAll(listed(newFiles, file -> file));
        // If the TaskManager discards this handle, it deletes every file that is not a placeholder.
        sharedFiles.addAll(listed(reusedFiles, CheckpointHandles::placeholder));
        StreamStateHandle metadata = RequiresGpuStateBackend.metadata();
        return new IncrementalRemoteKeyedStateHandle(
                backendId,
                keyGroups,
                checkpointId,
                sharedFiles,
                ownFiles,
                metadata,
                metadata.getStateSize()
                        + manifest.getStateSize()
                        + newFiles.values().stream().mapToLong(StateObject::getStateSize).sum());
    }

    /** Returns the handle for local recovery. Discarding it deletes only the folder. */
    KeyedStateHandle local(
            byte[] manifest, Map<UUID, StreamStateHandle> files, boolean shared, Path folder) {
        return new IncrementalLocalKeyedStateHandle(
                backendId,
                checkpointId,
                DirectoryStateHandle.forPathWithSize(folder),
                keyGroups,
                new ByteStreamStateHandle(shared ? MANIFEST : EXCLUSIVE_MANIFEST, manifest),
                listed(files, file -> file));
    }

    private static StreamStateHandle placeholder(StreamStateHandle file) {
        return new PlaceholderStreamStateHandle(
                file.getStreamStateHandleID(),
                file.getStateSize(),
                FileMergingSnapshotManager.isFileMergingHandle(file));
    }

    private static List<HandleAndLocalPath> listed(
            Map<UUID, StreamStateHandle> files, UnaryOperator<StreamStateHandle> change) {
        return files.entrySet().stream()
                .map(
                        file ->
                                HandleAndLocalPath.of(
                                        change.apply(file.getValue()), file.getKey().toString()))
                .toList();
    }

    /** Returns a handle's content, or nothing if it holds Flink's keyed state. */
    static Optional<Content> open(KeyedStateHandle handle) {
        if (handle instanceof IncrementalRemoteKeyedStateHandle remote) {
            return remote.getPrivateState().stream()
                    .filter(file -> file.getLocalPath().equals(MANIFEST))
                    .findAny()
                    .map(
                            manifest -> {
                                Map<UUID, StreamStateHandle> shared =
                                        byName(remote.getSharedState());
                                Map<UUID, StreamStateHandle> all = byName(remote.getPrivateState());
                                all.putAll(shared);
                                return new Content(
                                        manifest.getHandle(), all, shared.keySet(), null);
                            });
        } else if (handle instanceof IncrementalLocalKeyedStateHandle local
                && local.getMetaDataStateHandle() instanceof ByteStreamStateHandle manifest
                && manifest.getHandleName().startsWith(MANIFEST)) {
            Map<UUID, StreamStateHandle> files = byName(local.getSharedStateHandles());
            return Optional.of(
                    new Content(
                            manifest,
                            files,
                            manifest.getHandleName().equals(MANIFEST) ? files.keySet() : Set.of(),
                            local.getDirectoryStateHandle().getDirectory()));
        }
        return Optional.empty();
    }

    private static Map<UUID, StreamStateHandle> byName(List<HandleAndLocalPath> files) {
        Map<UUID, StreamStateHandle> named = new HashMap<>();
        files.stream()
                .filter(file -> !file.getLocalPath().equals(MANIFEST))
                .forEach(file -> named.put(UUID.fromString(file.getLocalPath()), file.getHandle()));
        return named;
    }
}

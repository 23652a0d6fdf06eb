package io.flinkgpu.state.checkpoint;

import static java.util.Objects.requireNonNull;

import java.nio.file.Path;
import java.util.Collection;
import java.util.HashMap;
import java.util.Map;
import java.util.UUID;
import java.util.function.Predicate;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.jspecify.annotations.Nullable;

/**
 * Some blobs, and the files in checkpoint storage that hold them.
 *
 * @param files exactly the files that the extents name
 * @param localFolder the folder that may hold copies of the files, for local recovery
 */
record BlobLocations(
        Map<Blob, Extent> extents, Map<UUID, StreamStateHandle> files, @Nullable Path localFolder) {
    static final BlobLocations NONE = new BlobLocations(Map.of(), Map.of(), null);

    /** Returns the locations of those of these blobs that are in a file that passes the test. */
    BlobLocations only(Collection<Blob> blobs, Predicate<UUID> wanted) {
        Map<UUID, Boolean> tested = new HashMap<>();
        Map<Blob, Extent> kept = new HashMap<>();
        Map<UUID, StreamStateHandle> used = new HashMap<>();
        for (Blob blob : blobs) {
            Extent extent = extents.get(blob);
            if (extent != null && tested.computeIfAbsent(extent.file(), wanted::test)) {
                kept.put(blob, extent);
                used.put(extent.file(), handleOf(extent.file()));
            }
        }
        return new BlobLocations(kept, used, localFolder);
    }

    /** Returns both sets of locations, with the local folder of {@code newer}. */
    BlobLocations plus(BlobLocations newer) {
        Map<Blob, Extent> allExtents = new HashMap<>(extents);
        allExtents.putAll(newer.extents);
        Map<UUID, StreamStateHandle> allFiles = new HashMap<>(files);
        allFiles.putAll(newer.files);
        return new BlobLocations(allExtents, allFiles, newer.localFolder);
    }

    Extent extentOf(Blob blob) {
        return requireNonNull(extents.get(blob));
    }

    StreamStateHandle handleOf(UUID file) {
        return requireNonNull(files.get(file));
    }
}

package io.flinkgpu.state.checkpoint;

import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.tier.SharedTiers;
import io.flinkgpu.state.tier.TieredTable;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.UUID;
import java.util.concurrent.ExecutorService;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.jspecify.annotations.Nullable;

/**
 * The checkpoint or native savepoint that a subtask restores, which after a rescale has the handles
 * of several. Each table state reads its own part while its operator initializes, on the task's
 * thread. A pool reads, verifies and decompresses the next chunks meanwhile.
 */
@Internal
public final class RestoredCheckpoint {
    /**
     * Consecutive chunks of a file are read with one request, up to this size before compression.
     */
    private static final long REQUEST_BYTES = 16 << 20;

    /** The signature of a stored state, and the horizon of one of its key groups. */
    public record Header(int keyGroup, String signature, long horizon) {}

    /** Takes the restored chunks of one state, the oldest first. */
    public interface ChunkConsumer {
        /**
         * Adds rows to the state. They are sorted by key group.
         *
         * @return the chunk that holds exactly these rows, or null if they were rearranged
         */
        @Nullable TieredTable add(HostTable rows, @Nullable RemovedRows removed);
    }

    private record Part(CheckpointFileReader files, Manifest manifest) {
        Stream<Manifest.Table> table(String name) {
            return manifest.tables().stream().filter(table -> table.name().equals(name));
        }
    }

    private final List<Part> parts = new ArrayList<>();
    private final KeyGroupRange keyGroups;
    private final CheckpointSettings settings;
    private final ExecutorService pool;
    private final SharedFileLedger ledger;

    RestoredCheckpoint(
            List<CheckpointFileReader> handles,
            KeyGroupRange keyGroups,
            CheckpointSettings settings,
            ExecutorService pool,
            SharedFileLedger ledger)
            throws IOException {
        this.keyGroups = keyGroups;
        this.settings = settings;
        this.pool = pool;
        this.ledger = ledger;
        OrderedWork<Part> reading = new OrderedWork<>(pool, settings::threads, parts::add);
        for (CheckpointFileReader files : handles) {
            reading.submit(() -> new Part(files, files.readManifest()));
        }
        reading.finish();
    }

    long sequence() {
        return parts.stream().mapToLong(part -> part.manifest().sequence()).max().orElse(0);
    }

    /** Returns the names of the states that have any chunk. */
    Set<String> names() {
        return parts.stream()
                .flatMap(part -> part.manifest().tables().stream())
                .filter(table -> !table.chunks().isEmpty())
                .map(Manifest.Table::name)
                .collect(Collectors.toCollection(TreeSet::new));
    }

    /** Returns a header for each of the subtask's key groups in which a state was stored. */
    public List<Header> headers(String name) {
        List<Header> headers = new ArrayList<>();
        for (Part part : parts) {
            KeyGroupRange stored = part.manifest().keyGroups();
            for (Manifest.Table table : part.table(name).toList()) {
                for (int group : stored.getIntersection(keyGroups)) {
                    long horizon = table.horizons().get(group - stored.getStartKeyGroup());
                    headers.add(new Header(group, table.signature(), horizon));
                }
            }
        }
        return headers;
    }

    /**
     * Reads a state's rows of the subtask's key groups. Later checkpoints refer to the stored form
     * of each chunk that the consumer keeps whole.
     *
     * @param title the state's name in error messages
     */
    public void read(String name, String title, SharedTiers tiers, ChunkConsumer consumer)
            throws IOException {
        for (Part part : parts) {
            List<Manifest.Chunk> chunks =
                    part.table(name)
                            .flatMap(table -> table.chunks().stream())
                            .filter(
                                    chunk ->
                                            chunk.keyGroups()
                                                            .getIntersection(keyGroups)
                                                            .getNumberOfKeyGroups()
                                                    > 0)
                            .toList();
            new Reading(part.files(), "table state `" + title + "`", consumer).run(chunks, tiers);
        }
    }

    /** The restore of one state from one handle. */
    private final class Reading {
        private final CheckpointFileReader files;
        private final String what;
        private final ChunkConsumer consumer;
        private final ChunkFormat format = new ChunkFormat();
        private final Map<Extent, RemovedRows> bitmaps = new HashMap<>();
        private final Map<Blob, Extent> kept = new HashMap<>();

        Reading(CheckpointFileReader files, String what, ChunkConsumer consumer) {
            this.files = files;
            this.what = what;
            this.consumer = consumer;
        }

        void run(List<Manifest.Chunk> chunks, SharedTiers tiers) throws IOException {
            readBitmaps(chunks);
            long largest =
                    chunks.stream()
                            .mapToLong(Manifest.Chunk::bytes)
                            .reduce(REQUEST_BYTES, Math::max);
            OrderedWork<Map<Manifest.Chunk, ChunkFormat.Decoded>> reading =
                    new OrderedWork<>(
                            pool,
                            settings.chunksInFlight(tiers, largest),
                            read -> read.forEach(this::add));
            for (List<Manifest.Chunk> request : requests(chunks)) {
                reading.submit(
                        () ->
                                files.read(
                                        request.get(0).rows().file(),
                                        what,
                                        in -> readChunks(in, request)));
            }
            reading.finish();
            CheckpointHandles.Content content = files.content();
            ledger.restored(
                    new BlobLocations(kept, content.files(), content.localFolder())
                            .only(kept.keySet(), content.shared()::contains));
        }

        private void readBitmaps(List<Manifest.Chunk> chunks) throws IOException {
            Map<UUID, List<Extent>> byFile =
                    chunks.stream()
                            .flatMap(chunk -> Stream.ofNullable(chunk.removed()))
                            .sorted(Comparator.comparingLong(Extent::offset))
                            .collect(Collectors.groupingBy(Extent::file));
            OrderedWork<Map<Extent, RemovedRows>> reading =
                    new OrderedWork<>(pool, settings::threads, bitmaps::putAll);
            for (Map.Entry<UUID, List<Extent>> file : byFile.entrySet()) {
                reading.submit(
                        () ->
                                files.read(
                                        file.getKey(),
                                        what,
                                        in -> readBitmaps(in, file.getValue())));
            }
            reading.finish();
        }

        private static Map<Extent, RemovedRows> readBitmaps(
                FSDataInputStream in, List<Extent> extents) throws IOException {
            Map<Extent, RemovedRows> read = new HashMap<>();
            for (Extent extent : extents) {
                read.put(extent, RemovedRows.decode(extent.readHead(in)));
            }
            return read;
        }

        private static List<List<Manifest.Chunk>> requests(List<Manifest.Chunk> chunks) {
            List<List<Manifest.Chunk>> requests = new ArrayList<>();
            long bytes = 0;
            UUID file = null;
            for (Manifest.Chunk chunk : chunks) {
                bytes += chunk.bytes();
                if (!chunk.rows().file().equals(file) || bytes > REQUEST_BYTES) {
                    requests.add(new ArrayList<>());
                    file = chunk.rows().file();
                    bytes = chunk.bytes();
                }
                requests.get(requests.size() - 1).add(chunk);
            }
            return requests;
        }

        private Map<Manifest.Chunk, ChunkFormat.Decoded> readChunks(
                FSDataInputStream in, List<Manifest.Chunk> chunks) throws IOException {
            Map<Manifest.Chunk, ChunkFormat.Decoded> read = new LinkedHashMap<>();
            for (Manifest.Chunk chunk : chunks) {
                read.put(chunk, format.read(in, chunk.rows(), keyGroups));
            }
            return read;
        }

        private void add(Manifest.Chunk stored, ChunkFormat.Decoded read) {
            if (read.rows().rowCount() == 0) {
                return;
            }
            boolean whole =
                    stored.keyGroups().getIntersection(keyGroups).equals(stored.keyGroups());
            Extent bitmap = stored.removed();
            RemovedRows removed = bitmap == null ? null : bitmaps.remove(bitmap);
            if (removed != null && !whole) {
                removed =
                        new RemovedRows(
                                removed.between(
                                        read.firstRow(), read.firstRow() + read.rows().rowCount()));
            }
            TieredTable table = consumer.add(read.rows(), removed);
            if (table != null && whole) {
                kept.put(new ChunkBlob(table), stored.rows());
                if (removed != null && bitmap != null) {
                    kept.put(removed, bitmap);
                }
            }
        }
    }
}

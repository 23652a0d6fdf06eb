package io.flinkgpu.state.table;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.Indexes;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntConsumer;
import java.util.stream.IntStream;
import java.util.stream.Stream;

/**
 * Finds the rows that may have a key. It knows each run of one hash in a chunk by a part of the
 * hash, and is never stored, since a restore reads every piece anyway.
 */
final class KeyIndex implements Resource {
    /** A shard is rebuilt by itself, so growth never needs the memory of the whole twice. */
    private static final int SHARD_BITS = 4;

    /** Fewer entries than this are not worth a rebuild to shrink. */
    private static final int SMALL = 1024;

    /** So many slots are fetched together, which overlaps their cache misses. */
    private static final int PREFETCHED = 64;

    /** So many entries stay in the processor's cache, and need no order. */
    private static final int CACHED = 1 << 15;

    private static final int THINNING_BITS = 14;

    private final Chunks chunks;
    private final TagTable[] shards = new TagTable[1 << SHARD_BITS];

    KeyIndex(Chunks chunks) {
        this.chunks = chunks;
        Arrays.setAll(shards, index -> new TagTable(chunks.placement(), this::isAlive, 0));
    }

    /** The rows of a subtask share some bits of their hashes, so those are mixed once more. */
    static long mix(long hash) {
        return hash * 0x9E3779B97F4A7C15L;
    }

    private static int shardOf(long hash) {
        return (int) (mix(hash) >>> (Long.SIZE - SHARD_BITS));
    }

    private static long tagOf(long hash) {
        return ((mix(hash) << SHARD_BITS) & ~(long) TagTable.MAX_ROWS) | (1L << TagTable.ROWS_BITS);
    }

    /** In about the order of their shards and slots, so that a file is gone through once. */
    private int[] inOrder(long[] hashes) {
        long entries = 0;
        boolean inFiles = false;
        for (TagTable shard : shards) {
            entries += shard.size();
            inFiles |= shard.isInFile();
        }
        if (!inFiles && entries < CACHED) {
            return Indexes.range(hashes.length);
        }
        // In memory, a finer order would cost more than it saves.
        int bits =
                Math.min(
                        inFiles ? 16 : 10,
                        Integer.SIZE - Integer.numberOfLeadingZeros(hashes.length | 1));
        int[] places = new int[hashes.length];
        for (int at = 0; at < hashes.length; at++) {
            places[at] = (int) (mix(hashes[at]) >>> (Long.SIZE - bits));
        }
        return Grouping.of(places, 1 << bits).order();
    }

    /** Drops most repeats, and all but a few of a frequent hash's. */
    private static long[] thinned(long[] hashes) {
        int bits =
                Math.min(
                        THINNING_BITS,
                        Integer.SIZE - Integer.numberOfLeadingZeros(hashes.length | 1));
        long[] seen = new long[1 << bits];
        // 0 belongs into the first place, and so must not be found there before it has come.
        seen[0] = 1;
        long[] kept = new long[hashes.length];
        int count = 0;
        for (long hash : hashes) {
            int place = (int) (mix(hash) >>> (Long.SIZE - bits));
            kept[count] = hash;
            count += seen[place] == hash ? 0 : 1;
            seen[place] = hash;
        }
        return Arrays.copyOf(kept, count);
    }

    /**
     * Gives the visitor each index of these hashes, once its slot and its newest run are at hand.
     */
    private void visit(long[] hashes, IntConsumer visitor) {
        int[] order = inOrder(hashes);
        long[] ordered = Indexes.pick(hashes, order);
        for (int from = 0; from < ordered.length; from += PREFETCHED) {
            int to = Math.min(from + PREFETCHED, ordered.length);
            for (int at = from; at < to; at++) {
                shards[shardOf(ordered[at])].prefetchSlot(tagOf(ordered[at]));
            }
            for (int at = from; at < to; at++) {
                shards[shardOf(ordered[at])].prefetchNode(tagOf(ordered[at]));
            }
            for (int at = from; at < to; at++) {
                visitor.accept(order[at]);
            }
        }
    }

    void add(Chunk chunk, long[] hashes) {
        int[] starts = new int[hashes.length + 1];
        int[] coming = new int[shards.length];
        long[] ofRun = new long[hashes.length];
        int runs = 0;
        for (int row = 0; row < hashes.length; row++) {
            if (row == 0
                    || hashes[row] != hashes[row - 1]
                    || row - starts[runs - 1] == TagTable.MAX_ROWS) {
                ofRun[runs] = hashes[row];
                starts[runs++] = row;
                coming[shardOf(hashes[row])]++;
            }
        }
        starts[runs] = hashes.length;
        // Tags that come in order would pile up at one end of a shard that grew meanwhile.
        for (int shard = 0; shard < shards.length; shard++) {
            if (!shards[shard].hasRoomFor(coming[shard])) {
                makeRoom(shard, coming[shard]);
            }
        }
        visit(
                Arrays.copyOf(ofRun, runs),
                run -> put(ofRun[run], chunk, starts[run], starts[run + 1]));
    }

    private void put(long hash, Chunk chunk, int from, int to) {
        if (chunk.hasAny(from, to)) {
            shards[shardOf(hash)].put(tagOf(hash), chunk.place(from), to - from);
        }
    }

    /** For each chunk, all its rows that have one of these hashes, and very rarely another. */
    Map<Chunk, BitSet> find(long[] hashes) {
        Map<Chunk, BitSet> found = new HashMap<>();
        TagTable.RunConsumer mark =
                (place, rows) ->
                        found.computeIfAbsent(
                                        requireNonNull(chunks.find(Chunk.idAt(place))),
                                        chunk -> new BitSet())
                                .set(Chunk.rowAt(place), Chunk.rowAt(place) + rows);
        long[] distinct = thinned(hashes);
        visit(distinct, at -> shards[shardOf(distinct[at])].find(tagOf(distinct[at]), mark));
        Map<Chunk, BitSet> oldestFirst = new TreeMap<>(Comparator.comparingLong(Chunk::id));
        oldestFirst.putAll(found);
        return oldestFirst;
    }

    /** For each hash, at least the number of rows that have it, and 0 if the chunks have none. */
    long[] count(long[] hashes) {
        long[] counts = new long[hashes.length];
        visit(
                hashes,
                at ->
                        shards[shardOf(hashes[at])].find(
                                tagOf(hashes[at]), (place, rows) -> counts[at] += rows));
        return counts;
    }

    /** Gives memory back once most entries are of rows that are gone. */
    void shrink() {
        long rows = remainingRows();
        if (Stream.of(shards).mapToLong(TagTable::size).sum() > 4 * rows + SMALL) {
            IntStream.range(0, shards.length).forEach(shard -> rebuild(shard, 0));
        }
    }

    private long remainingRows() {
        return chunks.all().stream().mapToLong(Chunk::remainingRows).sum();
    }

    /** Looking for the runs that are gone is most of a rebuild, and not worth it where few are. */
    private void makeRoom(int shard, int moreTags) {
        if (shards[shard].rows() > remainingRows() / shards.length * 3 / 2) {
            rebuild(shard, moreTags);
        } else {
            shards[shard].grow(moreTags);
        }
    }

    private void rebuild(int shard, int moreTags) {
        TagTable old = shards[shard];
        shards[shard] = old.rebuilt(moreTags);
        old.close();
    }

    private boolean isAlive(long place, int rows) {
        Chunk chunk = chunks.find(Chunk.idAt(place));
        return chunk != null && chunk.hasAny(Chunk.rowAt(place), Chunk.rowAt(place) + rows);
    }

    @Override
    public void close() {
        Stream.of(shards).forEach(TagTable::close);
    }
}

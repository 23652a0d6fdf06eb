package io.flinkgpu.state.table;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.memory.Resource;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Comparator;
import java.util.HashMap;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.IntConsumer;
import java.util.function.IntToLongFunction;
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

    /** In about the order of their shards and slots, with few distinct hashes in a group. */
    private static Grouping inOrder(int count, IntToLongFunction hashes) {
        int bits = Math.min(16, Integer.SIZE - Integer.numberOfLeadingZeros(count | 1));
        return Grouping.of(
                count,
                1 << bits,
                index -> (int) (mix(hashes.applyAsLong(index)) >>> (Long.SIZE - bits)));
    }

    private static long[] distinctInOrder(long[] hashes) {
        Grouping groups = inOrder(hashes.length, index -> hashes[index]);
        long[] distinct = new long[hashes.length];
        Arrays.setAll(distinct, at -> hashes[groups.order()[at]]);
        int count = 0;
        for (int group = 0; group < groups.count(); group++) {
            int first = count;
            for (int at = groups.starts()[group]; at < groups.starts()[group + 1]; at++) {
                distinct[count] = distinct[at];
                int equal = first;
                while (distinct[equal] != distinct[count]) {
                    equal++;
                }
                count += equal == count ? 1 : 0;
            }
        }
        return Arrays.copyOf(distinct, count);
    }

    /** Gives the visitor each index of these hashes, once its slot is at hand. */
    private void visit(long[] hashes, IntConsumer visitor) {
        for (int from = 0; from < hashes.length; from += PREFETCHED) {
            int to = Math.min(from + PREFETCHED, hashes.length);
            for (int at = from; at < to; at++) {
                shards[shardOf(hashes[at])].prefetch(tagOf(hashes[at]));
            }
            for (int at = from; at < to; at++) {
                visitor.accept(at);
            }
        }
    }

    void add(Chunk chunk, long[] hashes) {
        int[] starts = new int[hashes.length + 1];
        int[] coming = new int[shards.length];
        int runs = 0;
        for (int row = 0; row < hashes.length; row++) {
            if (row == 0
                    || hashes[row] != hashes[row - 1]
                    || row - starts[runs - 1] == TagTable.MAX_ROWS) {
                starts[runs++] = row;
                coming[shardOf(hashes[row])]++;
            }
        }
        starts[runs] = hashes.length;
        // Tags that come in order would pile up at one end of a shard that grew meanwhile.
        for (int shard = 0; shard < shards.length; shard++) {
            if (!shards[shard].hasRoomFor(coming[shard])) {
                rebuild(shard, coming[shard]);
            }
        }
        int[] order = inOrder(runs, run -> hashes[starts[run]]).order();
        long[] ordered = new long[runs];
        Arrays.setAll(ordered, at -> hashes[starts[order[at]]]);
        visit(ordered, at -> put(ordered[at], chunk, starts[order[at]], starts[order[at] + 1]));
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
        long[] distinct = distinctInOrder(hashes);
        visit(distinct, at -> shards[shardOf(distinct[at])].find(tagOf(distinct[at]), mark));
        Map<Chunk, BitSet> oldestFirst = new TreeMap<>(Comparator.comparingLong(Chunk::id));
        oldestFirst.putAll(found);
        return oldestFirst;
    }

    /** At least the number of rows that have a hash, and 0 if the chunks have none. */
    long count(long hash) {
        long[] count = {0};
        shards[shardOf(hash)].find(tagOf(hash), (place, rows) -> count[0] += rows);
        return count[0];
    }

    /** Gives memory back once most entries are of rows that are gone. */
    void shrink() {
        long rows = chunks.all().stream().mapToLong(Chunk::remainingRows).sum();
        if (Stream.of(shards).mapToLong(TagTable::size).sum() > 4 * rows + SMALL) {
            IntStream.range(0, shards.length).forEach(shard -> rebuild(shard, 0));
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

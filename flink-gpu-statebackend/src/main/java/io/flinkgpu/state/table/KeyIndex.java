package io.flinkgpu.state.table;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.state.tier.Words;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.LongStream;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/**
 * Finds the rows that may have a key: an open-addressing table with an entry for each run of one
 * hash in a chunk. It is never stored, since a restore reads every piece anyway.
 *
 * <pre>
 * entry = tag:48 rows:16 chunk:42 first-row:22
 * </pre>
 *
 * <p>An entry whose rows are gone stays until the same tag needs a place, or its shard is rebuilt.
 * Places rise with tags, and a batch goes through in that order, which suits a shard in a file.
 */
final class KeyIndex implements Resource {
    /** A shard grows by itself, so growth never needs the memory of the whole twice. */
    private static final int SHARD_BITS = 4;

    private static final int COUNT_BITS = 16;
    private static final long COUNT_MASK = (1 << COUNT_BITS) - 1;
    private static final int MIN_SLOT_BITS = 4;

    private final Chunks chunks;
    private final Shard[] shards = new Shard[1 << SHARD_BITS];

    KeyIndex(Chunks chunks) {
        this.chunks = chunks;
        Arrays.setAll(shards, index -> new Shard());
    }

    /** The rows of a subtask share some bits of their hashes, so those are mixed once more. */
    private static long tagOf(long hash) {
        return (hash * 0x9E3779B97F4A7C15L) & ~COUNT_MASK;
    }

    private Shard shardOf(long tag) {
        return shards[(int) (tag >>> (Long.SIZE - SHARD_BITS))];
    }

    private static int[] inOrderOfPlaces(long[] tags, int count) {
        int bits = Math.min(16, Integer.SIZE - Integer.numberOfLeadingZeros(count | 1));
        return Grouping.of(count, 1 << bits, index -> (int) (tags[index] >>> (Long.SIZE - bits)))
                .order();
    }

    void add(Chunk chunk, long[] hashes) {
        long[] heads = new long[hashes.length];
        int[] firsts = new int[hashes.length];
        int runs = 0;
        for (int first = 0, end = 0; first < hashes.length; first = end) {
            while (end < hashes.length
                    && hashes[end] == hashes[first]
                    && end - first < COUNT_MASK) {
                end++;
            }
            if (chunk.hasAny(first, end)) {
                heads[runs] = tagOf(hashes[first]) | (end - first);
                firsts[runs++] = first;
            }
        }
        // Entries that come in order would pile up at one end of a shard that grew meanwhile.
        int[] coming = new int[shards.length];
        IntStream.range(0, runs)
                .forEach(run -> coming[(int) (heads[run] >>> (Long.SIZE - SHARD_BITS))]++);
        IntStream.range(0, shards.length).forEach(shard -> shards[shard].makeRoom(coming[shard]));
        for (int run : inOrderOfPlaces(heads, runs)) {
            shardOf(heads[run]).put(heads[run], (chunk.id() << Chunk.ROW_BITS) | firsts[run]);
        }
    }

    /** For each chunk, all its rows that have one of these hashes, and very rarely another. */
    Map<Chunk, BitSet> find(long[] hashes) {
        long[] tags = Arrays.stream(hashes).map(KeyIndex::tagOf).toArray();
        Map<Chunk, BitSet> found = new HashMap<>();
        for (int index : inOrderOfPlaces(tags, tags.length)) {
            shardOf(tags[index]).find(tags[index], found);
        }
        return found;
    }

    /** An entry's chunk, unless none of its rows is left. */
    private @Nullable Chunk chunkOf(long head, long place) {
        Chunk chunk = chunks.find(place >>> Chunk.ROW_BITS);
        return chunk != null && chunk.hasAny(firstRow(place), endRow(head, place)) ? chunk : null;
    }

    private static int firstRow(long place) {
        return (int) place & (Chunk.MAX_ROWS - 1);
    }

    private static int endRow(long head, long place) {
        return firstRow(place) + (int) (head & COUNT_MASK);
    }

    @Override
    public void close() {
        Stream.of(shards).forEach(shard -> shard.words.close());
    }

    /** A slot is two words, the head and the place. An empty one has 0 for its head. */
    private final class Shard {
        private Words words = Words.NONE;
        private long slots;
        private long used;

        private long home(long head) {
            return ((head & ~COUNT_MASK) << SHARD_BITS)
                    >>> (Long.SIZE - Long.numberOfTrailingZeros(slots));
        }

        private long after(long slot) {
            return (slot + 1) & (slots - 1);
        }

        void find(long tag, Map<Chunk, BitSet> found) {
            if (used == 0) {
                return;
            }
            for (long slot = home(tag), head;
                    (head = words.get(2 * slot)) != 0;
                    slot = after(slot)) {
                if ((head & ~COUNT_MASK) == tag) {
                    long place = words.get(2 * slot + 1);
                    Chunk chunk = chunkOf(head, place);
                    if (chunk != null) {
                        found.computeIfAbsent(chunk, any -> new BitSet())
                                .set(firstRow(place), endRow(head, place));
                    }
                }
            }
        }

        void put(long head, long place) {
            long slot = home(head);
            long other = words.get(2 * slot);
            while (other != 0
                    && (((other ^ head) & ~COUNT_MASK) != 0
                            || chunkOf(other, words.get(2 * slot + 1)) != null)) {
                slot = after(slot);
                other = words.get(2 * slot);
            }
            used += other == 0 ? 1 : 0;
            words.set(2 * slot, head);
            words.set(2 * slot + 1, place);
        }

        /** A shard is at most three quarters full, and at most half after it was rebuilt. */
        void makeRoom(int entries) {
            if (used + entries <= slots - slots / 4) {
                return;
            }
            Words old = words;
            long oldSlots = slots;
            long needed =
                    2
                            * (entries
                                    + LongStream.range(0, oldSlots)
                                            .filter(slot -> isAlive(old, slot))
                                            .count());
            long size = Math.max(1 << MIN_SLOT_BITS, Long.highestOneBit(needed - 1) * 2);
            words = Words.allocate(chunks.placement(), 2 * size);
            slots = size;
            used = 0;
            try (old) {
                for (long slot = 0; slot < oldSlots; slot++) {
                    if (isAlive(old, slot)) {
                        put(old.get(2 * slot), old.get(2 * slot + 1));
                    }
                }
            }
        }

        private boolean isAlive(Words table, long slot) {
            long head = table.get(2 * slot);
            return head != 0 && chunkOf(head, table.get(2 * slot + 1)) != null;
        }
    }
}

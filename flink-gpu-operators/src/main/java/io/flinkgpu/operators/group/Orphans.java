package io.flinkgpu.operators.group;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.IndexedState;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;
import java.util.stream.Collectors;
import java.util.stream.IntStream;

/**
 * As in Flink, a key without a row ignores retractions, as of rows that have expired. So the
 * retractions that a key has before its first insert in a sender's batch are merged apart from the
 * rest. A partial result's time is its tag: a number for the batch, which is odd for those.
 */
final class Orphans {
    private Orphans() {}

    /** Over the sender's batch. */
    static long[] tags(Workspace work, GpuTable batch, List<Expr> keys, Expr retracts) {
        long even = ThreadLocalRandom.current().nextLong() << 1;
        long[] tags = new long[batch.rowCount()];
        Arrays.fill(tags, even);
        BitSet retractions = work.where(batch, retracts);
        if (!retractions.isEmpty()) {
            int[] ids = keys.isEmpty() ? new int[tags.length] : work.groups(batch, keys).ids();
            BitSet inserted = new BitSet();
            for (int row = 0; row < tags.length; row++) {
                if (!retractions.get(row)) {
                    inserted.set(ids[row]);
                } else if (!inserted.get(ids[row])) {
                    tags[row]++;
                }
            }
        }
        return tags;
    }

    private record Partial(long hash, long tag) {}

    /**
     * The receiver's inputs without the orphans, and without any input that this leaves empty. The
     * keys are over any of them.
     */
    static Map<Integer, GpuTable> drop(
            Workspace work, Map<Integer, GpuTable> inputs, IndexedState totals, List<Expr> keys) {
        Set<Partial> orphans = find(work, requireNonNull(inputs.get(0)), totals);
        Map<Integer, GpuTable> kept = new TreeMap<>(inputs);
        if (!orphans.isEmpty()) {
            kept.replaceAll(
                    (input, rows) -> {
                        long[] hashes = work.longs(rows, KeyHash.of(keys));
                        long[] tags = work.longs(rows, KeyedRows.TIME);
                        return work.only(
                                rows,
                                Workspace.rows(
                                        hashes.length,
                                        row ->
                                                !orphans.contains(
                                                        new Partial(hashes[row], tags[row]))));
                    });
            kept.values().removeIf(rows -> rows.rowCount() == 0);
        }
        return kept;
    }

    private static Set<Partial> find(Workspace work, GpuTable partials, IndexedState totals) {
        long[] tags = work.longs(partials, KeyedRows.TIME);
        long[] hashes = work.longs(partials, KeyedRows.HASH);
        long[] asked =
                IntStream.range(0, tags.length)
                        .filter(row -> (tags[row] & 1) != 0)
                        .mapToLong(row -> hashes[row])
                        .toArray();
        long[] stored = work.longs(work.own(totals.find(asked)).rows(), KeyedRows.HASH);
        Arrays.sort(stored);
        Set<Long> absent =
                Arrays.stream(asked)
                        .filter(hash -> Arrays.binarySearch(stored, hash) < 0)
                        .boxed()
                        .collect(Collectors.toSet());
        // For such a key, the tag of its first inserts.
        Map<Long, Long> inserted = new HashMap<>();
        Set<Partial> orphans = new HashSet<>();
        for (int row = 0; row < tags.length && !absent.isEmpty(); row++) {
            if (!absent.contains(hashes[row])) {
                continue;
            }
            if ((tags[row] & 1) == 0) {
                inserted.putIfAbsent(hashes[row], tags[row]);
            } else if (inserted.getOrDefault(hashes[row], tags[row] - 1) == tags[row] - 1) {
                orphans.add(new Partial(hashes[row], tags[row]));
            }
        }
        return orphans;
    }
}

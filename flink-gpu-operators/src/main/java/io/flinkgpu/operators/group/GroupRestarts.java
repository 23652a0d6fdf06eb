package io.flinkgpu.operators.group;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.BatchScope;
import io.flinkgpu.operators.runtime.RowGroups;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.concurrent.ThreadLocalRandom;

/**
 * Finds the groups that lose all their rows within a batch, and so restart from empty state. Flink
 * clears a group when its row count reaches zero, and ignores a retraction for a group without
 * rows. So only the rows after the last such point matter, even where a retraction named a row that
 * the group never had.
 *
 * <p>A sender aggregates its rows without knowing the groups' counts. But whatever a count is, it
 * can be zero for the last time only where the batch takes it lowest. The sender therefore
 * aggregates a group's rows up to that point, the <em>descent</em>, separately from the rest. The
 * time column of a partial result holds its <em>tag</em>: a random number for the sender's batch,
 * which is odd for a descent.
 *
 * @param inputs the receiver's inputs without the rows that do not matter, and without any input
 *     that this leaves empty
 * @param cleared the indexes of the stored totals whose group has lost all its rows
 */
record GroupRestarts(Map<Integer, GpuTable> inputs, BitSet cleared) {
    /** Returns the tag of each row of a sender's batch. */
    static long[] tags(BatchScope work, GpuTable batch, List<Expr> keys, Expr retracts) {
        long[] tags = new long[batch.rowCount()];
        Arrays.fill(tags, ThreadLocalRandom.current().nextLong() << 1);
        BitSet retractions = work.rowsWhere(batch, retracts);
        if (retractions.isEmpty()) {
            return tags;
        }
        RowGroups groups =
                keys.isEmpty() ? new RowGroups(new int[tags.length], 1) : work.groups(batch, keys);
        int[] ids = groups.ids();
        int[] aboveLowest = new int[groups.count()];
        int[] endOfDescent = new int[groups.count()];
        for (int row = 0; row < tags.length; row++) {
            int group = ids[row];
            aboveLowest[group] = Math.max(0, aboveLowest[group] + (retractions.get(row) ? -1 : 1));
            if (aboveLowest[group] == 0) {
                endOfDescent[group] = row + 1;
            }
        }
        for (int row = 0; row < tags.length; row++) {
            tags[row] += row < endOfDescent[ids[row]] ? 1 : 0;
        }
        return tags;
    }

    /**
     * Follows each group's row count through a receiver's batch, to find where it was last zero.
     *
     * @param inputs the partial totals as input 0, and any other inputs
     * @param stored the totals that state has for the batch's keys
     * @param keys one or more key columns, which all of these tables have in the same positions
     * @param countColumn the position of the row count in totals and partial totals
     */
    static GroupRestarts find(
            BatchScope work,
            Map<Integer, GpuTable> inputs,
            GpuTable stored,
            List<Expr> keys,
            int countColumn) {
        GpuTable partials = requireNonNull(inputs.get(0));
        long[] tags = work.longs(partials, KeyedRows.TIME);
        if (Arrays.stream(tags).noneMatch(GroupRestarts::isDescent)) {
            return new GroupRestarts(inputs, new BitSet());
        }
        List<GpuTable> tables = new ArrayList<>(List.of(work.evaluate(stored, keys)));
        inputs.values().forEach(rows -> tables.add(work.evaluate(rows, keys)));
        RowGroups groups = work.groups(tables);
        int[] ids = groups.ids();
        int storedRows = stored.rowCount();

        long[] counts = new long[groups.count()];
        long[] storedCounts = work.longs(stored, countColumn);
        for (int row = 0; row < storedRows; row++) {
            counts[ids[row]] = storedCounts[row];
        }
        TagOrder tagOrder = new TagOrder(tags);
        int[] stepOfRow = tagOrder.of(tags);
        long[] changes = work.longs(partials, countColumn);
        int[] firstKeptStep = new int[groups.count()];
        int[] inOrder = Grouping.of(stepOfRow, tagOrder.count()).order();
        for (int row : inOrder) {
            int group = ids[storedRows + row];
            counts[group] = Math.max(0, counts[group] + changes[row]);
            if (counts[group] == 0) {
                firstKeptStep[group] = stepOfRow[row] + 1;
            }
        }

        Map<Integer, GpuTable> kept = new TreeMap<>();
        int nextId = storedRows;
        for (Map.Entry<Integer, GpuTable> input : inputs.entrySet()) {
            GpuTable rows = input.getValue();
            boolean totals = input.getKey() == 0;
            int[] own = totals ? stepOfRow : tagOrder.of(work.longs(rows, KeyedRows.TIME));
            int first = nextId;
            BitSet wanted =
                    BatchScope.indexesWhere(
                            own.length, row -> own[row] >= firstKeptStep[ids[first + row]]);
            if (!wanted.isEmpty()) {
                // FIRST_VALUE and LAST_VALUE merge totals in their order.
                kept.put(
                        input.getKey(),
                        totals
                                ? work.gather(
                                        rows, Arrays.stream(inOrder).filter(wanted::get).toArray())
                                : work.keepRows(rows, wanted));
            }
            nextId += own.length;
        }
        return new GroupRestarts(
                kept, BatchScope.indexesWhere(storedRows, row -> firstKeptStep[ids[row]] > 0));
    }

    private static boolean isDescent(long tag) {
        return (tag & 1) != 0;
    }

    /**
     * Numbers tags from 0: the senders' batches in the order of arrival, and in each the descent
     * first.
     */
    private static final class TagOrder {
        private final Map<Long, Integer> batches = new HashMap<>();

        TagOrder(long[] tags) {
            for (int row = 0; row < tags.length; row++) {
                if (beginsBatch(tags, row)) {
                    batches.putIfAbsent(tags[row] >> 1, batches.size());
                }
            }
        }

        int count() {
            return 2 * batches.size();
        }

        int[] of(long[] tags) {
            int[] tagOrder = new int[tags.length];
            int batch = 0;
            for (int row = 0; row < tags.length; row++) {
                if (beginsBatch(tags, row)) {
                    batch = requireNonNull(batches.get(tags[row] >> 1));
                }
                tagOrder[row] = 2 * batch + (isDescent(tags[row]) ? 0 : 1);
            }
            return tagOrder;
        }

        private static boolean beginsBatch(long[] tags, int row) {
            return row == 0 || tags[row] >> 1 != tags[row - 1] >> 1;
        }
    }
}

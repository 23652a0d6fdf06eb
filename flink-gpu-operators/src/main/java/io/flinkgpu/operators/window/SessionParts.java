package io.flinkgpu.operators.window;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Groups;
import io.flinkgpu.operators.runtime.SortKey;
import io.flinkgpu.operators.runtime.Workspace;
import java.io.Serializable;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * Joins the parts of {@link Sessions} that overlap.
 *
 * @param keys over the parts
 * @param reductions how their last columns merge, of which the first counts rows; none if they are
 *     single rows
 * @param extremes null without a MIN or MAX under retraction
 */
record SessionParts(List<Expr> keys, List<Reduction> reductions, @Nullable WindowExtremes extremes)
        implements Serializable {
    /**
     * The rows of {@link #extremes} are compacted only for a key with so many parts, since two
     * sessions that join can no longer be replayed in one order once either was compacted.
     */
    private static final int MANY_PARTS = 4096;

    SessionParts(List<Expr> keys, List<Reduction> reductions) {
        this(keys, reductions, null);
    }

    /** Merges all the stored parts of some keys. */
    GpuTable compact(Workspace work, GpuTable stored) {
        GpuTable merged = merge(work, stored);
        if (extremes == null || merged.rowCount() < MANY_PARTS) {
            return merged;
        }
        Groups keyOfPart = work.groups(merged, identity());
        int[] ids = keyOfPart.ids();
        int[] sizes = new int[keyOfPart.count()];
        for (int key : ids) {
            sizes[key]++;
        }
        GpuTable many =
                work.only(
                        merged, Workspace.rows(ids.length, part -> sizes[ids[part]] >= MANY_PARTS));
        GpuTable few =
                work.only(
                        merged, Workspace.rows(ids.length, part -> sizes[ids[part]] < MANY_PARTS));
        return work.concatenate(
                List.of(few, extremes.compact(work, many, extremes.slice(), false)));
    }

    /** The parts, each with the bounds of its whole session, and merged if they can be. */
    GpuTable merge(Workspace work, GpuTable parts) {
        return reduce(work, widen(work, parts));
    }

    /** Merges parts that have the same bounds. */
    GpuTable reduce(Workspace work, GpuTable parts) {
        return reductions.isEmpty() ? parts : work.aggregate(parts, reductions);
    }

    /** The columns that say where a part lies, over the parts: the header and the keys. */
    List<Expr> bounds(RowType schema) {
        return Stream.concat(
                        Exprs.columns(schema).stream().limit(KeyedRows.FIRST_COLUMN), keys.stream())
                .toList();
    }

    /**
     * Which of the first {@code count} parts Flink would take, if they came one by one. The other
     * parts are those of open sessions. A part that is closed by itself counts only if it touches a
     * session that is open when it arrives.
     *
     * @param closed for each part, the time up to which its sessions have closed
     */
    BitSet onTime(Workspace work, GpuTable parts, int count, long[] closed) {
        long[] lasts = work.longs(parts, KeyedRows.TIME);
        BitSet taken = Workspace.rows(count, part -> lasts[part] > closed[part]);
        if (taken.cardinality() == count) {
            return taken;
        }
        long[] firsts = work.longs(parts, KeyedRows.MARK);
        int[] keyOf = work.groups(parts, identity()).ids();
        Map<Integer, OpenSessions> withLateParts = new HashMap<>();
        for (int part = taken.nextClearBit(0); part < count; part = taken.nextClearBit(part + 1)) {
            withLateParts.computeIfAbsent(keyOf[part], key -> new OpenSessions());
        }
        for (int step = 0; step < lasts.length; step++) {
            // The stored sessions come first.
            int part = (count + step) % lasts.length;
            OpenSessions open = withLateParts.get(keyOf[part]);
            if (open != null && open.add(firsts[part], lasts[part], closed[part]) && part < count) {
                taken.set(part);
            }
        }
        return taken;
    }

    private List<Expr> identity() {
        return Stream.concat(Stream.of(KeyedRows.header(KeyedRows.HASH)), keys.stream()).toList();
    }

    /** These parts in their order, each with the bounds of its whole session. */
    GpuTable widen(Workspace work, GpuTable parts) {
        // A part without a time is left for the sender to refuse.
        if (parts.rowCount() < 2 || parts.nullCount(KeyedRows.MARK) > 0) {
            return parts;
        }
        long[] firsts = work.longs(parts, KeyedRows.MARK);
        long[] lasts = work.longs(parts, KeyedRows.TIME);
        Grouping byKey =
                work.arrange(
                        parts,
                        identity(),
                        List.of(SortKey.ascending(KeyedRows.header(KeyedRows.MARK))));
        int[] order = byKey.order();
        for (int key = 0; key < byKey.count(); key++) {
            int end = byKey.starts()[key + 1];
            for (int from = byKey.starts()[key], to; from < end; from = to) {
                long last = lasts[order[from]];
                for (to = from + 1; to < end && firsts[order[to]] <= last + 1; to++) {
                    last = Math.max(last, lasts[order[to]]);
                }
                for (int place = from; place < to; place++) {
                    firsts[order[place]] = firsts[order[from]];
                    lasts[order[place]] = last;
                }
            }
        }
        return work.with(work.with(parts, KeyedRows.MARK, firsts), KeyedRows.TIME, lasts);
    }
}

package io.flinkgpu.operators.window;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.keyed.SendOperator;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.runtime.SortKey;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import java.io.Serializable;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.types.logical.RowType;

/**
 * Joins the parts of {@link Sessions} that overlap.
 *
 * @param keys over the parts
 * @param reductions how their last columns merge, of which the first counts rows; none if they are
 *     single rows
 */
record SessionParts(List<Expr> keys, List<Reduction> reductions) implements Serializable {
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

    /** The same rows in their order, each with the bounds of its whole session. */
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
                        Stream.concat(Stream.of(KeyedRows.header(KeyedRows.HASH)), keys.stream())
                                .toList(),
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

    /** Sends parts with these columns over a relation. */
    DataStream<KeyedPiece> send(Relation rows, List<Expr> columns, KeyedRows.Thinning thinning) {
        List<Expr> sent =
                List.copyOf(
                        Exprs.columns(Schemas.of(ExprTrees.types(columns)))
                                .subList(KeyedRows.TIME, columns.size()));
        return SendOperator.send(
                rows,
                columns,
                0,
                (work, batch) ->
                        List.of(new SendOperator.Part(thinning.apply(work, batch), keys, sent)));
    }
}

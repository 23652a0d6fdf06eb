package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import java.nio.IntBuffer;
import java.util.List;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.types.logical.RowType;

/**
 * Repeats each row according to its first column: once for each element of an ARRAY or a MAP, as
 * for UNNEST, or as many times as an integer says. In the output, that column is replaced by two:
 * the element or the integer, and the position of the copy, from 1. As in Flink, an element that is
 * a NULL ROW gives no row.
 */
@Internal
public final class RepeatOperator extends GpuOperator<GpuTable, GpuTable> {
    private static final long serialVersionUID = 1L;

    private final boolean outer;

    /**
     * Creates the operator.
     *
     * @param outer whether a row without elements is emitted once, with a NULL element and the
     *     position 0
     */
    public RepeatOperator(JobOptions options, boolean outer) {
        super(options);
        this.outer = outer;
    }

    @Override
    protected void receive(StreamRecord<GpuTable> element) {
        List<Expr> columns = Exprs.columns(element.getValue().schema());
        try (GpuTable first = engine().evaluate(element.getValue(), columns.subList(0, 1));
                GpuTable carried =
                        engine().evaluate(element.getValue(), columns.subList(1, columns.size()))) {
            if (Layout.of(columns.get(0).type()).isNested()) {
                unnest(first, carried);
            } else {
                RowRepeater.run(
                        engine(),
                        limits(),
                        carried,
                        RowRepeater.counts(engine(), first, columns.get(0)),
                        (rows, ordinals) -> emit(first, rows, ordinals, carried, rows));
            }
        }
    }

    private void unnest(GpuTable lists, GpuTable carried) {
        long[] counts =
                RowRepeater.counts(
                        engine(),
                        lists,
                        Exprs.call(Op.CARDINALITY, Exprs.INT, Exprs.column(lists.schema(), 0)));
        try (GpuTable elements = engine().elements(lists);
                GpuTable withNull =
                        outer
                                ? engine().concatenate(
                                                List.of(
                                                        elements,
                                                        HostTable.of(
                                                                elements.schema(),
                                                                List.of(new GenericRowData(1)))))
                                : elements.retain()) {
            IntPredicate skipped = nullRowsOf(elements);
            IntStream.Builder indexes = IntStream.builder();
            IntStream.Builder positions = IntStream.builder();
            for (int row = 0, index = 0; row < counts.length; row++) {
                long size = counts[row];
                for (int position = 1; position <= size; position++, index++) {
                    if (skipped.test(index)) {
                        counts[row]--;
                    } else {
                        indexes.add(index);
                        positions.add(position);
                    }
                }
                if (outer && counts[row] == 0) {
                    counts[row] = 1;
                    indexes.add(elements.rowCount());
                    positions.add(0);
                }
            }
            IntBuffer nextIndexes = IntBuffer.wrap(indexes.build().toArray());
            IntBuffer nextPositions = IntBuffer.wrap(positions.build().toArray());
            RowRepeater.run(
                    engine(),
                    limits(),
                    carried,
                    counts,
                    (rows, ordinals) ->
                            emit(
                                    withNull,
                                    take(nextIndexes, rows.length),
                                    take(nextPositions, rows.length),
                                    carried,
                                    rows));
        }
    }

    private IntPredicate nullRowsOf(GpuTable elements) {
        Expr element = Exprs.column(elements.schema(), 0);
        if (!(element.type() instanceof RowType)) {
            return index -> false;
        }
        try (GpuTable marks =
                engine().evaluate(
                                elements,
                                List.of(
                                        Exprs.onlyIf(
                                                Exprs.isNotNull(element), Exprs.literal(true))))) {
            return marks.toHost().column(0)::isNull;
        }
    }

    private static int[] take(IntBuffer values, int count) {
        int[] taken = new int[count];
        values.get(taken);
        return taken;
    }

    private void emit(GpuTable values, int[] picks, int[] positions, GpuTable carried, int[] rows) {
        try (GpuTable picked = engine().gather(values, picks);
                GpuTable repeated = engine().gather(carried, rows);
                GpuTable result =
                        engine().zip(
                                        List.of(
                                                picked,
                                                HostTable.of(HostColumn.ofInts(positions)),
                                                repeated))) {
            output.collect(new StreamRecord<>(result));
        }
    }
}

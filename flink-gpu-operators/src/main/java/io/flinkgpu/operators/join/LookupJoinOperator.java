package io.flinkgpu.operators.join;

import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.BatchSizer;
import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.engine.Indexes;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.runtime.GpuOperator;
import io.flinkgpu.operators.runtime.Groups;
import io.flinkgpu.operators.runtime.Workspace;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Objects;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.metrics.Counter;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.RowData;
import org.apache.flink.util.IOUtils;

/**
 * Asks the outside table once for each distinct key of a batch. Its input and its results end in
 * the row kind.
 */
final class LookupJoinOperator extends GpuOperator<GpuTable, GpuTable> {
    private static final long serialVersionUID = 1L;

    private final LookupJoin join;
    private transient Counter lookups;

    LookupJoinOperator(JobOptions options, LookupJoin join) {
        super(options);
        this.join = join;
    }

    @Override
    public void open() throws Exception {
        super.open();
        lookups = getMetricGroup().counter("numLookups");
        openFunctions(
                Stream.concat(
                                Stream.of(join.asks(), join.filter(), join.condition())
                                        .filter(Objects::nonNull),
                                join.projection().stream())
                        .toList());
        join.lookup().open(getRuntimeContext());
        BatchSizer.expectSlowRows(getContainingTask().getEnvironment());
    }

    @Override
    protected void receive(StreamRecord<GpuTable> element) throws Exception {
        GpuTable batch = element.getValue();
        int width = batch.schema().getFieldCount() - 1;
        try (Workspace work = workspace()) {
            BitSet asking = work.where(batch, requireNonNullElse(join.asks(), Exprs.literal(true)));
            // The constant is the key that an engine needs where all of the table's are constants.
            Groups keys =
                    work.groups(
                            batch,
                            Stream.concat(
                                            Stream.of(Exprs.literal(0)),
                                            join.keys().stream().map(Comparables::encodeIfFlat))
                                    .toList());
            int[] rowOfKey = new int[keys.count()];
            Arrays.fill(rowOfKey, -1);
            int[] askingRows = Indexes.of(asking);
            for (int row : askingRows) {
                rowOfKey[keys.ids()[row]] = row;
            }
            int[] askers = Arrays.stream(rowOfKey).filter(row -> row >= 0).toArray();
            HostTable distinct = work.gather(work.evaluate(batch, join.keys()), askers).toHost();

            ColumnBuilder found = new ColumnBuilder(join.table());
            IntStream.Builder keysOfFound = IntStream.builder();
            lookups.inc(askers.length);
            join.lookup()
                    .find(
                            IntStream.range(0, askers.length)
                                    .<RowData>mapToObj(distinct::row)
                                    .toList(),
                            (row, key) -> {
                                found.append(row);
                                keysOfFound.add(keys.ids()[askers[key]]);
                            });
            GpuTable others = work.load(HostTable.ofFields(found.build()));
            BitSet kept =
                    work.where(others, requireNonNullElse(join.filter(), Exprs.literal(true)));
            int[] keyOfFound = keysOfFound.build().toArray();

            // A row that does not ask has a key of its own.
            int count = kept.cardinality();
            int[] ids =
                    Arrays.copyOf(
                            Indexes.pick(keyOfFound, Indexes.of(kept)), count + batch.rowCount());
            Arrays.fill(ids, count, ids.length, keys.count());
            for (int row : askingRows) {
                ids[count + row] = keys.ids()[row];
            }
            Candidates candidates =
                    Candidates.byKey(
                            new Groups(ids, keys.count() + 1), count, Indexes.range(count));
            Pairs pairs =
                    new Pairs(
                            work,
                            0,
                            work.columns(batch, 0, width),
                            work.evaluate(work.only(others, kept), join.projection()),
                            candidates,
                            join.condition());
            GpuTable kinds = work.columns(batch, width, width + 1);
            pairs.inOrder(
                    join.outer(),
                    (piece, own, theirs) ->
                            output.collect(
                                    new StreamRecord<>(
                                            piece.zip(
                                                    pairs.join(piece, own, theirs),
                                                    piece.gather(kinds, own)))));
        }
    }

    @Override
    public void close() throws Exception {
        IOUtils.closeAll(join.lookup()::close, super::close);
    }
}

package io.flinkgpu.operators.join;

import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.Cancellation;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.runtime.BatchSizer;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.runtime.GpuOperator;
import io.flinkgpu.operators.runtime.Groups;
import io.flinkgpu.operators.runtime.Workspace;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Iterator;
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
            // A row that does not ask has a key of its own.
            int[] ids = new int[batch.rowCount()];
            Arrays.setAll(ids, row -> asking.get(row) ? keys.ids()[row] : keys.count());
            GpuTable keyValues = work.evaluate(batch, join.keys());
            for (int from = 0; from < ids.length; ) {
                try (Workspace part = work.inner()) {
                    from =
                            joinFrom(
                                    part,
                                    batch,
                                    from,
                                    new Groups(ids, keys.count() + 1),
                                    keyValues);
                }
            }
        }
    }

    /**
     * Joins the rows from one on, as far as the answers for them fit a batch, and returns the index
     * of the first that is left. The last of the groups has the rows that do not ask.
     */
    private int joinFrom(Workspace work, GpuTable batch, int from, Groups keys, GpuTable keyValues)
            throws Exception {
        int[] askers = firstRowsOfKeys(keys, from);
        ColumnBuilder found = new ColumnBuilder(join.table());
        IntStream.Builder keysOfFound = IntStream.builder();
        Questions questions = new Questions(work.gather(keyValues, askers).toHost(), found);
        join.lookup()
                .find(
                        questions,
                        (row, key) -> {
                            found.append(row);
                            keysOfFound.add(keys.ids()[askers[key]]);
                        });
        int to = questions.asked < askers.length ? askers[questions.asked] : batch.rowCount();
        GpuTable rows =
                to - from == batch.rowCount() ? batch : work.gather(batch, Indexes.range(from, to));
        GpuTable others = work.load(HostTable.ofFields(found.build()));
        BitSet kept = work.where(others, requireNonNullElse(join.filter(), Exprs.literal(true)));
        int count = kept.cardinality();
        int[] ids =
                Arrays.copyOf(
                        Indexes.pick(keysOfFound.build().toArray(), Indexes.of(kept)),
                        count + to - from);
        System.arraycopy(keys.ids(), from, ids, count, to - from);
        int width = batch.schema().getFieldCount() - 1;
        Pairs pairs =
                new Pairs(
                        work,
                        0,
                        work.columns(rows, 0, width),
                        work.evaluate(work.only(others, kept), join.projection()),
                        Candidates.byKey(
                                new Groups(ids, keys.count()), count, Indexes.range(count)),
                        join.condition());
        GpuTable kinds = work.columns(rows, width, width + 1);
        pairs.inOrder(
                join.outer(),
                (piece, own, theirs) ->
                        output.collect(
                                new StreamRecord<>(
                                        piece.zip(
                                                pairs.join(piece, own, theirs),
                                                piece.gather(kinds, own)))));
        return to;
    }

    /** Of the rows from one on, those that are the first to ask for their key, in order. */
    private static int[] firstRowsOfKeys(Groups keys, int from) {
        boolean[] seen = new boolean[keys.count()];
        seen[keys.count() - 1] = true;
        IntStream.Builder first = IntStream.builder();
        for (int row = from; row < keys.ids().length; row++) {
            if (!seen[keys.ids()[row]]) {
                seen[keys.ids()[row]] = true;
                first.add(row);
            }
        }
        return first.build().toArray();
    }

    /** The keys to ask for. They end early once the answers have reached the size of a batch. */
    private final class Questions implements Iterator<RowData> {
        private final HostTable keys;
        private final ColumnBuilder answers;
        private int asked;

        Questions(HostTable keys, ColumnBuilder answers) {
            this.keys = keys;
            this.answers = answers;
        }

        @Override
        public boolean hasNext() {
            return asked < keys.rowCount()
                    && (asked == 0 || answers.sizeInBytes() < limits().maxBytes());
        }

        @Override
        public RowData next() {
            Cancellation.check();
            lookups.inc();
            return keys.row(asked++);
        }
    }

    @Override
    public void close() throws Exception {
        IOUtils.closeAll(join.lookup()::close, super::close);
    }
}

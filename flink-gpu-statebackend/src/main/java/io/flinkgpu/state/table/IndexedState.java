package io.flinkgpu.state.table;

import static java.util.Objects.requireNonNull;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.store.TimeRange;
import io.flinkgpu.state.tier.RowReader;
import io.flinkgpu.state.tier.Selection;
import io.flinkgpu.state.tier.StateContext;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import org.apache.flink.annotation.Internal;

/**
 * Rows that are found by their keys. Each has its key group, its time and its key's hash in front.
 */
@Internal
public final class IndexedState extends ChunkedState {
    /** A BIGINT: the {@link KeyHash} of the keys. */
    public static final int HASH = 2;

    /** The rows of some keys. It is of use until the state next changes. */
    public static final class Match implements Resource {
        private final GpuTable rows;
        private final Map<Chunk, BitSet> places;

        private Match(GpuTable rows, Map<Chunk, BitSet> places) {
            this.rows = rows;
            this.places = places;
        }

        /** In no particular order. */
        public GpuTable rows() {
            return rows;
        }

        @Override
        public void close() {
            rows.close();
        }
    }

    private final List<Expr> keys;
    private final KeyIndex index;

    private IndexedState(TableStateSpec spec, List<Expr> keys, StateContext context)
            throws Exception {
        super(spec, context, HASH);
        this.keys = keys;
        this.index = new KeyIndex(chunks);
        chunks.listen(index::add);
    }

    /** The keys are expressions over the state's rows. */
    public static IndexedState open(TableStateSpec spec, List<Expr> keys, StateContext context)
            throws Exception {
        return restored(new IndexedState(spec, keys, context));
    }

    @Override
    GpuTable merge(GpuTable rows) {
        return rows.retain();
    }

    public Match find(KeySet wanted) {
        Map<Chunk, BitSet> places = index.find(wanted.hashes());
        List<Selection> selections =
                places.keySet().stream()
                        .sorted(Comparator.comparingLong(Chunk::id))
                        .flatMap(chunk -> chunk.select(requireNonNull(places.get(chunk))).stream())
                        .toList();
        List<Selection> inOrder = new ArrayList<>();
        try (GpuTable rows = read(selections, inOrder)) {
            if (rows.rowCount() == 0) {
                return new Match(rows.retain(), Map.of());
            }
            BitSet strangers = wanted.strangers(rows, keys);
            unselect(strangers, inOrder);
            BitSet kept = new BitSet();
            kept.set(0, rows.rowCount());
            kept.andNot(strangers);
            if (places.keySet().stream()
                    .anyMatch(chunk -> chunk.times().first() <= chunks.horizon().latest())) {
                kept.and(chunks.alive(rows, TimeRange.ALL));
            }
            return new Match(chunks.only(kept, rows), places);
        }
    }

    /** Also lists the selections in the order in which their rows come. */
    private GpuTable read(List<Selection> selections, List<Selection> inOrder) {
        List<Selection> onHeap = new ArrayList<>();
        try (Parts parts = new Parts(chunks.engine(), chunks.spec().schema());
                RowReader reader =
                        new RowReader(
                                chunks.placement(), selections, RowReader.Afterwards.PROMOTE)) {
            for (RowReader.Part part = reader.next(); part != null; part = reader.next()) {
                (part.rows() instanceof HostTable ? onHeap : inOrder).addAll(part.selections());
                parts.add(part.rows());
            }
            inOrder.addAll(onHeap);
            return parts.take();
        }
    }

    /** Takes rows out of the selections, by their places in the table that was read. */
    private static void unselect(BitSet rows, List<Selection> selections) {
        int place = 0;
        for (int index = 0; index < selections.size() && place < rows.length(); index++) {
            BitSet selected = selections.get(index).rows();
            for (int row = selected.nextSetBit(0); row >= 0; row = selected.nextSetBit(row + 1)) {
                if (rows.get(place++)) {
                    selected.clear(row);
                }
            }
        }
    }

    public void remove(Match match) {
        match.places.forEach(
                (chunk, rows) -> {
                    checkState(
                            chunks.find(chunk.id()) != null,
                            "The state has changed since these rows were found.");
                    rows.stream().forEach(chunk::remove);
                });
        compaction.dropEmpty();
    }

    /** Removes the rows up to and including this time. */
    public void expireThrough(long time) {
        chunks.horizon().advance(time);
        compaction.dropEmpty();
    }

    @Override
    public void close() {
        index.close();
        super.close();
    }
}

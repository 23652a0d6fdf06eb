package io.flinkgpu.state.table;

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
import io.flinkgpu.state.tier.TieredTable;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.Iterator;
import java.util.LinkedHashMap;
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

    @Override
    void compact() {
        super.compact();
        index.shrink();
    }

    public Match find(KeySet wanted) {
        return read(wanted, index.find(wanted.hashes()));
    }

    /** Reads the rows that the index has found, and takes those of other keys out of the places. */
    private Match read(KeySet wanted, Map<Chunk, BitSet> places) {

        List<Selection> selections =
                places.entrySet().stream()
                        .flatMap(place -> place.getKey().select(place.getValue()).stream())
                        .toList();

        List<Selection> inOrder = new ArrayList<>();
        try (GpuTable rows = join(selections, inOrder)) {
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
    private GpuTable join(List<Selection> selections, List<Selection> inOrder) {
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

    /** Removes the rows of some keys, a step at a time. Their room is freed by {@link #tidy}. */
    public void remove(KeySet wanted) {
        Map<Chunk, BitSet> step = new LinkedHashMap<>();
        long bytes = 0;
        for (Iterator<Map.Entry<Chunk, BitSet>> places =
                        index.find(wanted.hashes()).entrySet().iterator();
                places.hasNext(); ) {
            Map.Entry<Chunk, BitSet> place = places.next();
            TieredTable table = place.getKey().table();
            step.put(place.getKey(), place.getValue());
            bytes += table.bytes() * place.getValue().cardinality() / table.rows();
            if (bytes >= chunks.sizes().step() || !places.hasNext()) {
                try (Match match = read(wanted, step)) {
                    mark(match);
                }
                step.clear();
                bytes = 0;
            }
        }
        afterRemoval();
    }

    /** The same for rows that were just found. */
    public void remove(Match match) {
        mark(match);
        afterRemoval();
    }

    private void mark(Match match) {

        match.places.forEach(
                (chunk, rows) -> {
                    checkState(
                            chunks.find(chunk.id()) != null,
                            "The state has changed since these rows were found.");
                    rows.stream().forEach(chunk::remove);
                });
    }

    /** Or the rows that replace them would push dead chunks to disk. */
    private void afterRemoval() {
        compaction.dropEmpty();
        changed();
    }

    /** Removes the rows up to and including this time. Their room is freed by {@link #tidy}. */
    public void expireThrough(long time) {
        if (chunks.horizon().advance(time)) {
            changed();
        }
    }

    @Override
    public void close() {
        index.close();
        super.close();
    }
}

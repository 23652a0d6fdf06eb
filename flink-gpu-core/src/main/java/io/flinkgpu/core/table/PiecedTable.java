package io.flinkgpu.core.table;

import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiFunction;
import org.apache.flink.annotation.Internal;

/**
 * A table on the heap in the pieces in which it came. They are joined on their way to the device,
 * which saves a copy.
 */
@Internal
public final class PiecedTable extends GpuTable {
    private final List<HostTable> pieces;
    private final Map<Integer, HostColumn> joined = new HashMap<>();

    /** One or more tables with the same column types. */
    public PiecedTable(List<HostTable> pieces) {
        super(pieces.get(0).schema(), pieces.stream().mapToInt(HostTable::rowCount).sum());
        this.pieces = List.copyOf(pieces);
    }

    @Override
    public List<HostTable> hostPieces() {
        return pieces;
    }

    public HostColumn column(int index) {
        return joined.computeIfAbsent(
                index,
                absent ->
                        HostTable.concatenate(
                                        pieces.stream()
                                                .map(piece -> HostTable.of(piece.column(index)))
                                                .toList())
                                .column(0));
    }

    /** The table with other values in one BIGINT column. */
    public PiecedTable with(int column, long[] values) {
        return each(
                (piece, first) ->
                        piece.with(
                                column,
                                Arrays.copyOfRange(values, first, first + piece.rowCount())));
    }

    /** The wanted rows in order. */
    public PiecedTable only(BitSet wanted) {
        return each((piece, first) -> piece.only(wanted.get(first, first + piece.rowCount())));
    }

    /** The change also gets the index of each piece's first row. */
    private PiecedTable each(BiFunction<HostTable, Integer, HostTable> change) {
        List<HostTable> changed = new ArrayList<>();
        int first = 0;
        for (HostTable piece : pieces) {
            changed.add(change.apply(piece, first));
            first += piece.rowCount();
        }
        return new PiecedTable(changed);
    }

    @Override
    public long sizeInBytes() {
        return pieces.stream().mapToLong(HostTable::sizeInBytes).sum();
    }

    @Override
    public PiecedTable retain() {
        return this;
    }

    @Override
    public HostTable toHost() {
        return pieces.size() == 1 ? pieces.get(0) : HostTable.concatenate(pieces);
    }

    @Override
    public void close() {}
}

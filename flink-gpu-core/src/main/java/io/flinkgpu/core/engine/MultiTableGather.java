package io.flinkgpu.core.engine;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiFunction;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;

/**
 * Implements {@link Engine#gather(List, int[])} with a gather that takes only one table. It gathers
 * from each table in turn, concatenates the parts, and puts the rows in the order of the indexes.
 */
@Internal
public final class MultiTableGather {
    private MultiTableGather() {}

    /**
     * Gathers on the host, into a table on the heap.
     *
     * @param view makes a table readable on the host. It is called only for the tables that are
     *     needed.
     */
    public static HostTable gatherOnHeap(
            List<? extends GpuTable> tables, int[] indexes, Function<GpuTable, HostTable> view) {
        return gatherWith(
                tables,
                indexes,
                (table, rows) -> view.apply(table).gather(rows),
                HostTable::concatenate);
    }

    /**
     * Gathers with the given primitives. This method closes nothing, so the caller must close every
     * table that {@code gather} and {@code concatenate} return, which includes the result.
     */
    public static <T extends GpuTable> T gatherWith(
            List<? extends GpuTable> tables,
            int[] indexes,
            BiFunction<GpuTable, int[], T> gather,
            Function<List<T>, T> concatenate) {
        List<GpuTable> all =
                new ArrayList<>(tables.stream().filter(table -> table.rowCount() > 0).toList());
        int[] starts = new int[all.size() + 1];
        Arrays.setAll(
                starts,
                table -> table == 0 ? 0 : starts[table - 1] + all.get(table - 1).rowCount());
        all.add(HostTable.nulls(tables.get(0).schema()));
        Grouping bySource =
                Grouping.of(
                        indexes.length,
                        all.size(),
                        at -> {
                            int found =
                                    indexes[at] < 0
                                            ? all.size() - 1
                                            : Arrays.binarySearch(starts, indexes[at]);
                            return found < 0 ? -found - 2 : found;
                        });
        List<T> parts = new ArrayList<>();
        for (int table = 0; table < all.size(); table++) {
            int start = starts[table];
            int[] rows =
                    Arrays.stream(
                                    bySource.order(),
                                    bySource.starts()[table],
                                    bySource.starts()[table + 1])
                            .map(at -> Math.max(0, indexes[at] - start))
                            .toArray();
            if (rows.length > 0 || (indexes.length == 0 && parts.isEmpty())) {
                parts.add(gather.apply(all.get(table), rows));
            }
        }
        T sorted = parts.size() == 1 ? parts.get(0) : concatenate.apply(parts);
        int[] places = new int[indexes.length];
        IntStream.range(0, places.length).forEach(place -> places[bySource.order()[place]] = place);
        return IntStream.range(0, places.length).allMatch(at -> places[at] == at)
                ? sorted
                : gather.apply(sorted, places);
    }
}

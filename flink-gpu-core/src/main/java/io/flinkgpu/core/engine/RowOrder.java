package io.flinkgpu.core.engine;

import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import java.util.Comparator;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;

/** {@link Engine#sortOrder} on the CPU. */
@Internal
public final class RowOrder {
    private RowOrder() {}

    public static int[] of(HostTable table) {
        return IntStream.range(0, table.rowCount())
                .boxed()
                .sorted(
                        table.columns().stream()
                                .map(RowOrder::by)
                                .reduce(Comparator::thenComparing)
                                .orElseThrow())
                .mapToInt(Integer::intValue)
                .toArray();
    }

    private static Comparator<Integer> by(HostColumn column) {
        return Layout.of(column.type()) == Layout.INT32
                ? Comparator.comparingInt(column::getInt)
                : Comparator.comparingLong(column::getLong);
    }
}

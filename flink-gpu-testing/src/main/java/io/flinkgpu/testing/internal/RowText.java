package io.flinkgpu.testing.internal;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.util.HexFormat;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.LogicalType;
import org.jspecify.annotations.Nullable;

/**
 * Formats rows as text for tests to compare and print. Two texts are equal exactly if the values
 * are.
 */
@Internal
public final class RowText {
    private RowText() {}

    public static List<String> of(GpuTable table) {
        HostTable host = table.toHost();
        return IntStream.range(0, host.rowCount())
                .mapToObj(row -> of(host.row(row), host.schema()))
                .toList();
    }

    /** Formats a value in the internal form of {@link RowData}. A map's entries are sorted. */
    public static String of(@Nullable Object value, LogicalType type) {
        List<LogicalType> parts = type.getChildren();
        if (value instanceof RowData row) {
            return IntStream.range(0, parts.size())
                    .mapToObj(
                            field ->
                                    of(
                                            RowData.createFieldGetter(parts.get(field), field)
                                                    .getFieldOrNull(row),
                                            parts.get(field)))
                    .collect(Collectors.joining(", ", "(", ")"));
        } else if (value instanceof ArrayData array) {
            return elements(array, parts.get(0)).toString();
        } else if (value instanceof MapData map) {
            List<String> keys = elements(map.keyArray(), parts.get(0));
            List<String> values = elements(map.valueArray(), parts.get(1));
            return IntStream.range(0, keys.size())
                    .mapToObj(entry -> keys.get(entry) + "=" + values.get(entry))
                    .sorted()
                    .collect(Collectors.joining(", ", "{", "}"));
        } else if (value instanceof byte[] bytes) {
            return "x'" + HexFormat.of().formatHex(bytes) + "'";
        }
        return value instanceof StringData text
                ? "'" + new String(text.toBytes(), UTF_8) + "'"
                : String.valueOf(value);
    }

    private static List<String> elements(ArrayData array, LogicalType type) {
        ArrayData.ElementGetter getter = ArrayData.createElementGetter(type);
        return IntStream.range(0, array.size())
                .mapToObj(index -> of(getter.getElementOrNull(array, index), type))
                .toList();
    }
}

package io.flinkgpu.formats.spi;

import io.flinkgpu.core.kernel.Kernel;
import io.flinkgpu.core.table.Layout;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * A kernel that writes what one of Flink's serializers does.
 *
 * @param settings what the kernel finds at {@code settings} of rows.cuh
 * @param frameBytes how many bytes it leaves in front of each message, for those that Flink's
 *     serializer puts before all
 */
@Internal
public record MessageWriter(Kernel kernel, Field row, ByteBuffer settings, int frameBytes) {
    /** For {@link Field#nullBranch}, where NULL cannot be written. */
    public static final int NOT_NULL = -1;

    /**
     * A type as the serializer has it.
     *
     * @param nullBranch the place of null in Avro's union, or else 0
     * @param parts one for each of {@link Layout#children}
     */
    public record Field(String name, LogicalType type, int nullBranch, List<Field> parts) {
        /** With NULL wherever the type allows it. */
        public static Field of(String name, LogicalType type) {
            List<LogicalType> types = Layout.children(type);
            return new Field(
                    name,
                    type,
                    type.isNullable() ? 0 : NOT_NULL,
                    IntStream.range(0, types.size())
                            .mapToObj(
                                    part ->
                                            of(
                                                    type instanceof RowType row
                                                            ? row.getFieldNames().get(part)
                                                            : "",
                                                    types.get(part)))
                            .toList());
        }

        /** Whether the values of a column are what the serializer would be given. */
        public boolean takes(LogicalType column) {
            List<LogicalType> types = Layout.children(column);
            return Layout.find(type).equals(Optional.of(Layout.of(column)))
                    && Kind.of(type) == Kind.of(column)
                    && (!(type instanceof DecimalType) || type.copy(true).equals(column.copy(true)))
                    && types.size() == parts.size()
                    && IntStream.range(0, parts.size())
                            .allMatch(part -> parts.get(part).takes(types.get(part)));
        }
    }
}

package io.flinkgpu.operators.runtime;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Emits each row of a table as an element, with its event time as the timestamp. */
@Internal
public final class UnbatchingOperator<T> extends AbstractStreamOperator<T>
        implements OneInputStreamOperator<GpuTable, T> {
    private static final long serialVersionUID = 1L;

    private final DataType type;
    private final DataStructureConverter<Object, Object> converter;

    /** The type has a field for each column after the event time, in the same order. */
    public UnbatchingOperator(DataType type) {
        this.type = type;
        this.converter = DataStructureConverters.getConverter(type);
    }

    @Override
    public void open() throws Exception {
        super.open();
        converter.open(getUserCodeClassloader());
    }

    @Override
    @SuppressWarnings("unchecked")
    public void processElement(StreamRecord<GpuTable> element) {
        HostTable table = element.getValue().toHost();
        HostColumn times = table.column(0);
        HostTable rows =
                HostTable.of(table.rowCount(), table.columns().subList(1, table.columns().size()));
        checkPrimitives(rows.asColumn(), type.getLogicalType(), "");
        for (int row = 0; row < rows.rowCount(); row++) {
            T value = (T) converter.toExternal(rows.row(row));
            output.collect(
                    times.isNull(row)
                            ? new StreamRecord<>(value)
                            : new StreamRecord<>(value, times.getLong(row)));
        }
    }

    /** Flink's converters would fail on a NULL for a primitive without saying where, or give 0. */
    private void checkPrimitives(HostColumn column, LogicalType target, String place) {
        List<LogicalType> parts =
                target instanceof MapType ? Layout.children(target) : target.getChildren();
        boolean hasFields = LogicalTypeChecks.isCompositeType(target);
        for (int part = 0; part < parts.size(); part++) {
            HostColumn child = column.children().get(part);
            String name =
                    hasFields
                            ? (place.isEmpty() ? "" : place + ".")
                                    + LogicalTypeChecks.getFieldNames(target).get(part)
                            : place;
            // The fields of a NULL row are NULL too, and are never read.
            checkArgument(
                    parts.get(part).isNullable()
                            || child.nullCount() <= (hasFields ? column.nullCount() : 0),
                    "`%s` is NULL, which the primitive in %s cannot hold. Use a boxed type, or"
                            + " filter such rows out.",
                    name,
                    type.getConversionClass().getName());
            checkPrimitives(child, parts.get(part), name);
        }
    }
}

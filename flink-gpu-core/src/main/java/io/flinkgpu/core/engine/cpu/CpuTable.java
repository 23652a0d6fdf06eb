package io.flinkgpu.core.engine.cpu;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.ResidentTable;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.UnaryOperator;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.ipc.message.ArrowFieldNode;
import org.apache.arrow.vector.types.FloatingPointPrecision;
import org.apache.arrow.vector.types.pojo.ArrowType;
import org.apache.arrow.vector.types.pojo.Field;
import org.apache.arrow.vector.types.pojo.FieldType;
import org.apache.flink.table.types.logical.LogicalType;

/**
 * A table of the cpu engine, in Arrow vectors. A BOOLEAN takes a byte, as {@link Layout} defines,
 * and not a bit as in Arrow.
 */
final class CpuTable extends ResidentTable {
    private final HostTable view;
    private final Resource memory;

    /** Takes ownership of {@code memory}, which holds the buffers that the view reads. */
    CpuTable(HostTable view, Resource memory) {
        super(view.schema(), view.rowCount());
        this.view = view;
        this.memory = memory;
    }

    static CpuTable copyOf(HostTable table, BufferAllocator allocator) {
        FieldVector vector = field(table.schema(), "table").createVector(allocator);
        try {
            return new CpuTable(
                    HostTable.ofFields(copy(table.asColumn(), vector, allocator)), vector::close);
        } catch (RuntimeException e) {
            vector.close();
            throw e;
        }
    }

    /** Returns a view of the table's memory, which must not be read after this table is closed. */
    HostTable view() {
        checkOpen();
        return view;
    }

    @Override
    public int nullCount(int column) {
        return view().nullCount(column);
    }

    @Override
    public long sizeInBytes() {
        return view().sizeInBytes();
    }

    @Override
    public HostTable toHost() {
        return view().slice(0, rowCount());
    }

    @Override
    public HostTable viewOnHost(Scope scope) {
        scope.own(retain());
        return view();
    }

    @Override
    protected void free() {
        memory.close();
    }

    private static Field field(LogicalType type, String name) {
        Layout layout = Layout.of(type);
        ArrowType arrowType =
                switch (layout) {
                    case BOOL8, INT8, INT16, INT32, INT64 ->
                            new ArrowType.Int(layout.width() * Byte.SIZE, true);
                    case FLOAT32 -> new ArrowType.FloatingPoint(FloatingPointPrecision.SINGLE);
                    case FLOAT64 -> new ArrowType.FloatingPoint(FloatingPointPrecision.DOUBLE);
                    case INT128 -> new ArrowType.FixedSizeBinary(layout.width());
                    case VARIABLE -> ArrowType.Binary.INSTANCE;
                    case STRUCT -> ArrowType.Struct.INSTANCE;
                    case LIST -> ArrowType.List.INSTANCE;
                };
        List<Field> children = new ArrayList<>();
        Layout.children(type).forEach(child -> children.add(field(child, "f" + children.size())));
        return new Field(name, FieldType.nullable(arrowType), children);
    }

    /** Loads a column into a vector, and returns it as a view of the vector's buffers. */
    private static HostColumn copy(
            HostColumn column, FieldVector vector, BufferAllocator allocator) {
        Layout layout = Layout.of(column.type());
        List<HostColumn> children = new ArrayList<>();
        for (FieldVector child : vector.getChildrenFromFields()) {
            children.add(copy(column.children().get(children.size()), child, allocator));
        }
        try (Scope scope = new Scope()) {
            List<ArrowBuf> buffers = new ArrayList<>();
            UnaryOperator<ByteBuffer> add =
                    bytes -> {
                        ArrowBuf buffer = scope.own(allocator.buffer(bytes.limit()));
                        buffers.add(buffer.writerIndex(bytes.limit()));
                        return buffer.nioBuffer(0, bytes.limit()).put(bytes.duplicate()).flip();
                    };
            ByteBuffer validity = add.apply(column.validity());
            ByteBuffer offsets =
                    layout.hasOffsets() ? add.apply(column.offsets()) : HostColumn.EMPTY_BUFFER;
            ByteBuffer data =
                    layout.isNested() ? HostColumn.EMPTY_BUFFER : add.apply(column.data());
            vector.loadFieldBuffers(new ArrowFieldNode(column.rows(), column.nullCount()), buffers);
            return new HostColumn(
                    column.type(),
                    column.rows(),
                    column.nullCount(),
                    validity,
                    offsets,
                    data,
                    children);
        }
    }
}

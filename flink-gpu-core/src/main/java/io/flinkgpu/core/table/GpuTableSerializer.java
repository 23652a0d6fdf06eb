package io.flinkgpu.core.table;

import static java.util.Objects.requireNonNullElse;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.common.typeutils.SimpleTypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.base.array.BytePrimitiveArraySerializer;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/** Writes any table in the {@link TableFormat}, and reads it back as a {@link HostTable}. */
@Internal
public final class GpuTableSerializer extends BorrowingSerializer<GpuTable> {
    private static final long serialVersionUID = 1L;

    /** The type of a stream of tables. It has no schema, since each table carries its own. */
    public static final TypeInformation<GpuTable> TYPE =
            new BorrowedTypeInfo<>(GpuTable.class, new GpuTableSerializer());

    /** The largest table to send through a channel. Flink spills a record of over 5 MiB to disk. */
    public static final long MAX_SLICE_BYTES = 4 << 20;

    private static final int MAX_SCRATCH_BYTES = 5 << 20;

    private transient @Nullable TableFormat format;

    /**
     * The reused output array. Zeroing a new one for each table would cost as much as filling it.
     */
    private transient byte @Nullable [] scratch;

    private TableFormat format() {
        if (format == null) {
            format = new TableFormat();
        }
        return format;
    }

    @Override
    public GpuTableSerializer duplicate() {
        return new GpuTableSerializer();
    }

    @Override
    public HostTable createInstance() {
        return HostTable.of(RowType.of(), List.of());
    }

    @Override
    public void serialize(GpuTable table, DataOutputView target) throws IOException {
        ByteBuffer bytes = format().write(table.toHost(), requireNonNullElse(scratch, new byte[0]));
        int start = bytes.arrayOffset();
        target.writeInt(bytes.limit());
        target.write(bytes.array(), start, bytes.limit());
        scratch = bytes.capacity() <= MAX_SCRATCH_BYTES ? bytes.array() : scratch;
    }

    @Override
    public HostTable deserialize(DataInputView source) throws IOException {
        return format().read(
                        ByteBuffer.wrap(BytePrimitiveArraySerializer.INSTANCE.deserialize(source)));
    }

    @Override
    public TypeSerializerSnapshot<GpuTable> snapshotConfiguration() {
        return new Snapshot();
    }

    /** Has no content, since each table names its own format version. */
    public static final class Snapshot extends SimpleTypeSerializerSnapshot<GpuTable> {
        public Snapshot() {
            super(GpuTableSerializer::new);
        }
    }
}

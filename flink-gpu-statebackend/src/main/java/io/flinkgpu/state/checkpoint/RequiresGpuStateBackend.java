package io.flinkgpu.state.checkpoint;

import java.io.IOException;
import java.util.UUID;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.common.typeutils.TypeSerializerSchemaCompatibility;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshot;
import org.apache.flink.api.common.typeutils.TypeSerializerSnapshotSerializationUtil;
import org.apache.flink.core.memory.DataInputView;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.core.memory.DataOutputView;
import org.apache.flink.runtime.state.KeyedBackendSerializationProxy;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.runtime.state.memory.ByteStreamStateHandle;

/**
 * Stands in the place of the key serializer, in the metadata that RocksDB's backend would read from
 * a checkpoint of ours. Reading it fails with an explanation, where RocksDB would fail without one.
 * Checkpoints hold this class's name, so it must not change.
 */
@Internal
public final class RequiresGpuStateBackend implements TypeSerializerSnapshot<Integer> {
    private static final String EXPLANATION =
            "This is the state of a GPU operator, which no stock operator can read: give a stock"
                + " operator another uid. A GPU operator restores it only with state.backend.type:"
                + " io.flinkgpu.state.GpuStateBackendFactory and without state.changelog.enabled."
                + " To change those, take a canonical savepoint.";

    /** Returns metadata as {@link KeyedBackendSerializationProxy} writes it, with no states. */
    static StreamStateHandle metadata() throws IOException {
        DataOutputSerializer out = new DataOutputSerializer(128);
        out.writeInt(KeyedBackendSerializationProxy.VERSION);
        out.writeBoolean(false);
        TypeSerializerSnapshotSerializationUtil.writeSerializerSnapshot(
                out, new RequiresGpuStateBackend());
        out.writeShort(0);
        return new ByteStreamStateHandle(UUID.randomUUID().toString(), out.getCopyOfBuffer());
    }

    @Override
    public int getCurrentVersion() {
        return 1;
    }

    @Override
    public void writeSnapshot(DataOutputView out) {}

    @Override
    public void readSnapshot(int version, DataInputView in, ClassLoader classLoader)
            throws IOException {
        throw new IOException(EXPLANATION);
    }

    @Override
    public TypeSerializer<Integer> restoreSerializer() {
        throw new UnsupportedOperationException(EXPLANATION);
    }

    @Override
    public TypeSerializerSchemaCompatibility<Integer> resolveSchemaCompatibility(
            TypeSerializerSnapshot<Integer> old) {
        return TypeSerializerSchemaCompatibility.incompatible();
    }
}

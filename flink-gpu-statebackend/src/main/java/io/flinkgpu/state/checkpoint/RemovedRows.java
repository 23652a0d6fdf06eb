package io.flinkgpu.state.checkpoint;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.state.store.StateCodec;
import java.nio.ByteBuffer;
import java.util.BitSet;
import java.util.List;
import org.apache.flink.annotation.Internal;

/**
 * An immutable copy of a chunk's bitmap of removed rows. It is stored as an LZ4 {@link StateCodec}
 * frame, in which the lowest bit of the first byte is the first row.
 */
@Internal
public final class RemovedRows implements Blob {
    private final BitSet rows;

    /** Copies the bitmap. */
    public RemovedRows(BitSet rows) {
        this.rows = (BitSet) rows.clone();
    }

    static RemovedRows decode(byte[] stored) {
        return new RemovedRows(BitSet.valueOf(StateCodec.unframe(ByteBuffer.wrap(stored))));
    }

    /** Returns a copy of the bits of a range of rows. Bit 0 is the row {@code from}. */
    public BitSet between(int from, int to) {
        return rows.get(from, to);
    }

    @Override
    public long bytes() {
        return Layout.bitmapBytes(rows.length());
    }

    @Override
    public List<byte[]> encode() {
        return List.of(StateCodec.frame(GpuOptions.Compression.LZ4, rows.toByteArray(), 0));
    }
}

package io.flinkgpu.state.checkpoint;

import io.flinkgpu.state.tier.ChunkSelection;
import io.flinkgpu.state.tier.TieredTable;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;

/** A chunk's rows, in whichever tier they are. The table must be pinned while it is encoded. */
record ChunkBlob(TieredTable table) implements Blob {
    @Override
    public long bytes() {
        return table.bytes();
    }

    @Override
    public List<byte[]> encode() throws IOException {
        ChunkEncoder encoder = new ChunkEncoder(table);
        List<byte[]> parts = new ArrayList<>();
        table.placement()
                .readPinned(
                        List.of(ChunkSelection.all(table)),
                        encoder.usesDevice(),
                        rows -> parts.addAll(encoder.encode(rows)));
        table.placement().metrics().bytesCheckpointed.inc(bytes());
        return parts;
    }
}

package io.flinkgpu.state.table;

import io.flinkgpu.core.memory.DeviceMemory;
import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.tier.BounceBuffers;

/**
 * The sizes, in bytes, in which a state is stored and processed.
 *
 * @param piece the approximate limit on a piece, which is one value of keyed state
 * @param chunk the limit on a chunk, unless it has only one row
 * @param step the approximate limit on what is read into one table, where the state can choose
 */
record ChunkSizes(long piece, long chunk, long step) {
    private static final int CHUNKS_IN_A_STEP = 8;

    /**
     * Derives the sizes from the available memory. Processing a step takes several times its size
     * on the device, or on the heap if the device is full.
     */
    static ChunkSizes of(BounceBuffers buffers, DeviceMemory device) {
        long step = Math.min(device.limit() / 8, Runtime.getRuntime().maxMemory() / 32);
        long chunk = Math.max(1, Math.min(buffers.payload(), step / 2));
        return new ChunkSizes(
                Math.min(Piece.TARGET_BYTES, chunk),
                chunk,
                Math.min(step, CHUNKS_IN_A_STEP * chunk));
    }
}

package io.flinkgpu.state.table;

import io.flinkgpu.core.memory.DeviceMemory;
import io.flinkgpu.state.tier.BounceBuffers;

/**
 * How much of a state is handled at once, in bytes.
 *
 * @param chunk the most that a chunk of several rows holds
 * @param step about the most that is read into one table, where the state can choose
 */
record ChunkSizes(long piece, long chunk, long step) {
    /** Reading a key from disk costs one piece, and each piece costs a value in RocksDB. */
    private static final int PIECE_BYTES = 256 << 10;

    private static final int CHUNKS_IN_A_STEP = 8;

    /**
     * Work on a step takes several times its size of the device, or of the heap if that is full.
     */
    static ChunkSizes of(BounceBuffers buffers, DeviceMemory device) {
        long step = Math.min(device.limit() / 8, Runtime.getRuntime().maxMemory() / 32);
        long chunk = Math.max(1, Math.min(buffers.payload(), step / 2));
        return new ChunkSizes(
                Math.min(PIECE_BYTES, chunk), chunk, Math.min(step, CHUNKS_IN_A_STEP * chunk));
    }
}

package io.flinkgpu.state.checkpoint;

import java.io.IOException;
import java.util.List;

/**
 * Something immutable that a checkpoint stores, and that later checkpoints can refer to: a chunk,
 * or one version of its bitmap of removed rows. Two blobs are equal only if they are the same chunk
 * or the same version.
 */
sealed interface Blob permits ChunkBlob, RemovedRows {
    /** Returns the size before compression. */
    long bytes();

    /**
     * Returns the bytes to store, in parts. The first part is the <i>head</i>, whose checksum the
     * manifest holds, and it holds the checksums of any others. Any thread may call this.
     */
    List<byte[]> encode() throws IOException;
}

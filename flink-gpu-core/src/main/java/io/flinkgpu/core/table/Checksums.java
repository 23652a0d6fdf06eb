package io.flinkgpu.core.table;

import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import org.apache.flink.annotation.Internal;

/**
 * The checksum that the stored formats share. Most begin with three ints, and the third is a
 * CRC-32C of all bytes after it.
 */
@Internal
public final class Checksums {
    /** The offset of the checksum. */
    public static final int CHECKSUM_OFFSET = 2 * Integer.BYTES;

    /** The offset of the first byte that the checksum covers. */
    public static final int CHECKED_BYTES_OFFSET = CHECKSUM_OFFSET + Integer.BYTES;

    private Checksums() {}

    /**
     * Returns the CRC-32C from {@link #CHECKED_BYTES_OFFSET} to the buffer's limit, whatever its
     * position is.
     */
    public static int of(ByteBuffer stored) {
        return crc32c(stored.slice(CHECKED_BYTES_OFFSET, stored.limit() - CHECKED_BYTES_OFFSET));
    }

    /** Returns the CRC-32C of a buffer's remaining bytes, and leaves its position as it is. */
    public static int crc32c(ByteBuffer bytes) {
        CRC32C crc = new CRC32C();
        crc.update(bytes.duplicate());
        return (int) crc.getValue();
    }
}

package io.flinkgpu.core.table;

import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import org.apache.flink.annotation.Internal;

/**
 * The checksum that the stored formats share. Each begins with three ints, and the third is a
 * CRC-32C of all bytes after it.
 */
@Internal
public final class Checksums {
    /** The offset of the checksum. */
    public static final int AT = 2 * Integer.BYTES;

    /** The offset of the first byte that the checksum covers. */
    public static final int END = AT + Integer.BYTES;

    private Checksums() {}

    /** Returns the CRC-32C from {@link #END} to the buffer's limit, whatever its position is. */
    public static int of(ByteBuffer stored) {
        CRC32C crc = new CRC32C();
        crc.update(stored.slice(END, stored.limit() - END));
        return (int) crc.getValue();
    }
}

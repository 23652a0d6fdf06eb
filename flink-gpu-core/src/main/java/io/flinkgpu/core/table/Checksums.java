package io.flinkgpu.core.table;

import java.nio.ByteBuffer;
import java.util.zip.CRC32C;
import org.apache.flink.annotation.Internal;

/**
 * Each stored format begins with three ints, of which the last is a checksum of all that follows.
 */
@Internal
public final class Checksums {
    /** Where the checksum lies. */
    public static final int AT = 2 * Integer.BYTES;

    /** Where the checked bytes begin. */
    public static final int END = AT + Integer.BYTES;

    private Checksums() {}

    /** The CRC-32C from {@link #END} up to the limit, whatever the buffer's position. */
    public static int of(ByteBuffer stored) {
        CRC32C crc = new CRC32C();
        crc.update(stored.slice(END, stored.limit() - END));
        return (int) crc.getValue();
    }
}

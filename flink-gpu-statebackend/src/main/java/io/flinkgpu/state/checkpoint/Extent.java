package io.flinkgpu.state.checkpoint;

import io.flinkgpu.core.table.Checksums;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.UUID;
import org.apache.flink.core.fs.FSDataInputStream;

/**
 * Where a {@link Blob} lies in a checkpoint's files.
 *
 * @param file the name under which the checkpoint's handle lists the file
 * @param headBytes the length of the blob's head, with which it begins
 * @param headChecksum the CRC-32C of the head
 */
record Extent(UUID file, long offset, long length, int headBytes, int headChecksum) {
    /** Reads and verifies the head from the blob's file. */
    byte[] readHead(FSDataInputStream in) throws IOException {
        return read(in, 0, headBytes, headChecksum);
    }

    /** Reads and verifies a part that begins this many bytes into the blob. */
    byte[] read(FSDataInputStream in, long start, int bytes, int checksum) throws IOException {
        if (in.getPos() != offset + start) {
            in.seek(offset + start);
        }
        byte[] part = new byte[bytes];
        if (in.readNBytes(part, 0, bytes) < bytes) {
            throw new IOException(
                    String.format(
                            "It is damaged: it ends before byte %d.", offset + start + bytes));
        } else if (Checksums.crc32c(ByteBuffer.wrap(part)) != checksum) {
            throw new IOException(
                    String.format(
                            "It is damaged: the checksum of %d bytes at offset %d does not match.",
                            bytes, offset + start));
        }
        return part;
    }
}

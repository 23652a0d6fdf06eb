package io.flinkgpu.state.store;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.table.Checksums;
import io.flinkgpu.core.table.TableFormat;
import java.io.IOException;
import java.nio.ByteBuffer;
import org.apache.flink.annotation.Internal;

/**
 * The envelope of a stored piece: a table in the {@link TableFormat}, or a bitmap of removed rows.
 *
 * <pre>
 * piece = magic:int32 version:int32 crc32c-of-the-rest:int32
 *         key-group:int32 number:int64 frame
 * </pre>
 *
 * <p>Numbers are little-endian. {@link StateCodec} defines the frame. A bitmap has the lowest bit
 * of its first byte for the first row.
 */
@Internal
public final class PieceFormat {
    /** Checkpoints hold this format: a change needs a new version, and a reader for the old one. */
    public static final int VERSION = 2;

    private static final int MAGIC = 0x50504746; // "FGPP"
    private static final int HEADER_BYTES =
            Checksums.CHECKED_BYTES_OFFSET + Integer.BYTES + Long.BYTES;

    private PieceFormat() {}

    /** Compresses raw bytes, unless that does not shrink them, and adds the header and checksum. */
    public static byte[] seal(PieceId id, byte[] raw, GpuOptions.Compression wanted) {
        byte[] sealed = StateCodec.frame(wanted, raw, HEADER_BYTES);
        ByteBuffer.wrap(sealed)
                .order(LITTLE_ENDIAN)
                .putInt(MAGIC)
                .putInt(VERSION)
                .putInt(0)
                .putInt(id.keyGroup())
                .putLong(id.number())
                .putInt(Checksums.CHECKSUM_OFFSET, Checksums.of(ByteBuffer.wrap(sealed)));
        return sealed;
    }

    /**
     * Verifies a sealed piece, which must be on the heap, and returns its decompressed bytes. The
     * result may share memory with {@code sealed}.
     */
    public static ByteBuffer open(PieceId id, ByteBuffer sealed) throws IOException {
        ByteBuffer in = sealed.slice().order(LITTLE_ENDIAN);

        if (in.limit() < HEADER_BYTES + StateCodec.FRAME_HEADER_BYTES || in.getInt() != MAGIC) {
            throw new IOException("It is damaged: it does not begin with a piece's header.");
        }
        int version = in.getInt();
        if (version != VERSION) {
            throw new IOException(
                    String.format(
                            "It has format version %d, but this release of flink-gpu reads only"
                                    + " version %d.",
                            version, VERSION));
        }
        if (in.getInt() != Checksums.of(in)) {
            throw new IOException("It is damaged: its checksum does not match.");
        }
        PieceId found = new PieceId(in.getInt(), in.getLong());
        if (!found.equals(id)) {
            throw new IOException("It is damaged: the value stored under its id is " + found + ".");
        }
        return StateCodec.unframe(in);
    }
}

package io.flinkgpu.state.store;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.github.luben.zstd.Zstd;
import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.table.Checksums;
import io.flinkgpu.core.table.TableFormat;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import net.jpountz.lz4.LZ4Factory;
import org.apache.flink.annotation.Internal;

/**
 * The envelope of a stored piece: a table in the {@link TableFormat}, or a bitmap of removed rows.
 *
 * <pre>
 * piece = magic:int32 version:int32 crc32c-of-the-rest:int32
 *         key-group:int32 number:int64 codec:int8 raw-length:int32 payload
 * </pre>
 *
 * <p>Numbers are little-endian. The codec is 0 for none, 1 for an LZ4 block and 2 for a zstd frame.
 * A bitmap has the lowest bit of its first byte for the first row.
 */
@Internal
public final class PieceFormat {
    /** Checkpoints hold this format: a change needs a new version, and a reader for the old one. */
    public static final int VERSION = 2;

    private static final int MAGIC = 0x50504746; // "FGPP"
    private static final int HEADER_BYTES =
            Checksums.CHECKED_BYTES_OFFSET + 2 * Integer.BYTES + Long.BYTES + 1;
    private static final int ZSTD_LEVEL = 1;

    /** The codecs, indexed by the number that is stored for each. */
    private static final List<GpuOptions.Compression> CODECS =
            List.of(
                    GpuOptions.Compression.NONE,
                    GpuOptions.Compression.LZ4,
                    GpuOptions.Compression.ZSTD);

    private PieceFormat() {}

    /** Compresses raw bytes, unless that does not shrink them, and adds the header and checksum. */
    public static byte[] seal(PieceId id, byte[] raw, GpuOptions.Compression wanted) {
        byte[] compressed =
                switch (wanted) {
                    case NONE -> raw;
                    case LZ4 -> LZ4Factory.fastestInstance().fastCompressor().compress(raw);
                    case ZSTD -> Zstd.compress(raw, ZSTD_LEVEL);
                };
        boolean shrank = compressed.length < raw.length;
        byte[] payload = shrank ? compressed : raw;
        byte[] sealed = new byte[HEADER_BYTES + payload.length];
        ByteBuffer.wrap(sealed)
                .order(LITTLE_ENDIAN)
                .putInt(MAGIC)
                .putInt(VERSION)
                .putInt(0)
                .putInt(id.keyGroup())
                .putLong(id.number())
                .put((byte) CODECS.indexOf(shrank ? wanted : GpuOptions.Compression.NONE))
                .putInt(raw.length)
                .put(payload)
                .putInt(Checksums.CHECKSUM_OFFSET, Checksums.of(ByteBuffer.wrap(sealed)));
        return sealed;
    }

    /**
     * Verifies a sealed piece, which must be on the heap, and returns its decompressed bytes. The
     * result may share memory with {@code sealed}.
     */
    public static ByteBuffer open(PieceId id, ByteBuffer sealed) throws IOException {
        ByteBuffer in = sealed.slice().order(LITTLE_ENDIAN);

        if (in.limit() < HEADER_BYTES || in.getInt() != MAGIC) {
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
        GpuOptions.Compression codec = CODECS.get(in.get());
        int rawLength = in.getInt();
        int length = in.remaining();
        if (codec == GpuOptions.Compression.NONE) {
            return in.slice();
        }
        byte[] raw = new byte[rawLength];
        int start = in.arrayOffset() + HEADER_BYTES;
        if (codec == GpuOptions.Compression.LZ4) {
            LZ4Factory.fastestInstance()
                    .safeDecompressor()
                    .decompress(in.array(), start, length, raw, 0);
        } else {
            Zstd.decompressByteArray(raw, 0, rawLength, in.array(), start, length);
        }
        return ByteBuffer.wrap(raw);
    }
}

package io.flinkgpu.state.store;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import com.github.luben.zstd.Zstd;
import io.flinkgpu.core.GpuOptions;
import java.nio.ByteBuffer;
import java.util.List;
import net.jpountz.lz4.LZ4Factory;
import org.apache.flink.annotation.Internal;

/**
 * Compresses and decompresses table state on the host, with a codec of {@code
 * gpu.state.compression}. Any thread may use it.
 *
 * <pre>
 * frame = codec:int8 raw-length:int32 payload
 * </pre>
 *
 * <p>Numbers are little-endian. The codec is 0 for none, 1 for an LZ4 block and 2 for a zstd frame.
 * Checkpoints hold frames and these numbers.
 */
@Internal
public final class StateCodec {
    public static final int FRAME_HEADER_BYTES = 1 + Integer.BYTES;

    private static final int ZSTD_LEVEL = 1;

    /** The codecs, indexed by the number that is stored for each. */
    private static final List<GpuOptions.Compression> CODECS =
            List.of(
                    GpuOptions.Compression.NONE,
                    GpuOptions.Compression.LZ4,
                    GpuOptions.Compression.ZSTD);

    private static final LZ4Factory LZ4_FACTORY = LZ4Factory.fastestInstance();

    private StateCodec() {}

    public static byte numberOf(GpuOptions.Compression codec) {
        return (byte) CODECS.indexOf(codec);
    }

    public static GpuOptions.Compression withNumber(byte number) {
        return CODECS.get(number);
    }

    /** Returns the compressed bytes, or {@code raw} itself if they would not be fewer. */
    public static byte[] compress(GpuOptions.Compression codec, byte[] raw) {
        byte[] compressed =
                switch (codec) {
                    case NONE -> raw;
                    case LZ4 -> LZ4_FACTORY.fastCompressor().compress(raw);
                    case ZSTD -> Zstd.compress(raw, ZSTD_LEVEL);
                };
        return compressed.length < raw.length ? compressed : raw;
    }

    /**
     * Fills the remaining bytes of {@code raw} from those of {@code stored}, which are uncompressed
     * if they are equally many. Both buffers must be on the heap, and keep their positions.
     */
    public static void decompress(GpuOptions.Compression codec, ByteBuffer stored, ByteBuffer raw) {
        int from = stored.arrayOffset() + stored.position();
        int to = raw.arrayOffset() + raw.position();
        if (stored.remaining() == raw.remaining()) {
            System.arraycopy(stored.array(), from, raw.array(), to, raw.remaining());
        } else if (codec == GpuOptions.Compression.LZ4) {
            LZ4_FACTORY
                    .safeDecompressor()
                    .decompress(
                            stored.array(),
                            from,
                            stored.remaining(),
                            raw.array(),
                            to,
                            raw.remaining());
        } else {
            Zstd.decompressByteArray(
                    raw.array(), to, raw.remaining(), stored.array(), from, stored.remaining());
        }
    }

    /** Returns the frame of these bytes, after {@code before} bytes that the caller fills. */
    public static byte[] frame(GpuOptions.Compression codec, byte[] raw, int before) {
        byte[] payload = compress(codec, raw);
        return ByteBuffer.allocate(before + FRAME_HEADER_BYTES + payload.length)
                .order(LITTLE_ENDIAN)
                .position(before)
                .put(numberOf(payload.length < raw.length ? codec : GpuOptions.Compression.NONE))
                .putInt(raw.length)
                .put(payload)
                .array();
    }

    /**
     * Turns the bytes of a heap buffer from {@code start} to its position into a frame, and moves
     * the position to the frame's end. The bytes must begin with room for the header, followed by
     * the content.
     */
    public static void frameInPlace(GpuOptions.Compression codec, ByteBuffer out, int start) {
        int end = out.position();
        int content = start + FRAME_HEADER_BYTES;
        if (codec == GpuOptions.Compression.NONE) {
            out.order(LITTLE_ENDIAN).put(start, numberOf(codec)).putInt(start + 1, end - content);
        } else {
            byte[] raw = new byte[end - content];
            out.get(content, raw).position(start).put(frame(codec, raw, 0));
        }
    }

    /**
     * Returns the content of the frame in the remaining bytes, which must be on the heap. The
     * result may share their memory.
     */
    public static ByteBuffer unframe(ByteBuffer frame) {
        ByteBuffer in = frame.slice().order(LITTLE_ENDIAN);
        GpuOptions.Compression codec = withNumber(in.get());
        int rawLength = in.getInt();
        if (codec == GpuOptions.Compression.NONE) {
            return in.slice();
        }
        ByteBuffer raw = ByteBuffer.allocate(rawLength);
        decompress(codec, in, raw);
        return raw;
    }
}

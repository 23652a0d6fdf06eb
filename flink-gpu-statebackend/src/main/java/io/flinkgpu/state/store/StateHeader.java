package io.flinkgpu.state.store;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.table.Checksums;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;

/**
 * The record that each key group stores about its pieces, so that a restore can find and check
 * them.
 *
 * <pre>
 * header = version:int32 key-hash-version:int32 crc32c-of-the-rest:int32 removed-through:int64
 *          count:int32 number:int64* signature:utf-8
 * </pre>
 *
 * <p>Numbers are big-endian.
 *
 * @param removedThrough rows up to this time count as removed, even if a piece still holds them
 * @param numbers the numbers of all pieces, and of their bitmaps of removed rows
 */
@Internal
public record StateHeader(long removedThrough, List<Long> numbers, String signature) {
    /** Checkpoints hold this format: a change needs a new version, and a reader for the old. */
    public static final int VERSION = 2;

    private static final int MIN_BYTES = 2 * Integer.BYTES + Long.BYTES;

    public byte[] toBytes() {

        byte[] text = signature.getBytes(UTF_8);
        ByteBuffer out =
                ByteBuffer.allocate(
                                Checksums.CHECKED_BYTES_OFFSET
                                        + Integer.BYTES
                                        + (1 + numbers.size()) * Long.BYTES
                                        + text.length)
                        .putInt(VERSION)
                        .putInt(KeyHash.VERSION)
                        .putInt(0)
                        .putLong(removedThrough)
                        .putInt(numbers.size());
        numbers.forEach(out::putLong);
        return out.put(text).putInt(Checksums.CHECKSUM_OFFSET, Checksums.of(out)).array();
    }

    /**
     * Checks the three ints with which a header or a checkpoint's manifest begins: its version,
     * that of the key hash, and the checksum. Returns the bytes, positioned after them.
     */
    public static ByteBuffer verified(byte[] bytes, int version) throws IOException {
        if (bytes.length < MIN_BYTES) {
            throw new IOException("It is damaged: it is cut short.");
        }
        ByteBuffer in = ByteBuffer.wrap(bytes);
        checkVersion("format", in.getInt(), version);
        checkVersion("key hash", in.getInt(), KeyHash.VERSION);
        if (in.getInt() != Checksums.of(in)) {
            throw new IOException("It is damaged: its checksum does not match.");
        }
        return in;
    }

    static StateHeader read(byte[] bytes) throws IOException {
        ByteBuffer in = verified(bytes, VERSION);
        long removedThrough = in.getLong();
        List<Long> numbers =
                IntStream.range(0, in.getInt()).mapToObj(index -> in.getLong()).toList();
        return new StateHeader(removedThrough, numbers, UTF_8.decode(in).toString());
    }

    private static void checkVersion(String what, int found, int known) throws IOException {
        if (found != known) {
            throw new IOException(
                    String.format(
                            "It has %s version %d, but this release of flink-gpu reads only version"
                                    + " %d.",
                            what, found, known));
        }
    }
}

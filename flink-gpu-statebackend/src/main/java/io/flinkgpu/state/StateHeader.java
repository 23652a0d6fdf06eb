package io.flinkgpu.state;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.core.expr.KeyHash;
import java.nio.ByteBuffer;
import org.apache.flink.util.StateMigrationException;

/**
 * What each key group records about its pieces, so that a restore can check and place them.
 *
 * <pre>
 * header = version:int32 key-hash-version:int32 removed-through:int64 signature:utf-8
 * </pre>
 *
 * <p>Numbers are big-endian.
 */
record StateHeader(long removedThrough, String signature) {
    /** Checkpoints hold this format: a change needs a new version, and a reader for the old. */
    static final int VERSION = 1;

    byte[] toBytes() {
        byte[] text = signature.getBytes(UTF_8);
        return ByteBuffer.allocate(2 * Integer.BYTES + Long.BYTES + text.length)
                .putInt(VERSION)
                .putInt(KeyHash.VERSION)
                .putLong(removedThrough)
                .put(text)
                .array();
    }

    static StateHeader read(byte[] bytes) throws StateMigrationException {
        ByteBuffer in = ByteBuffer.wrap(bytes);
        checkVersion("format", in.getInt(), VERSION);
        checkVersion("key hash", in.getInt(), KeyHash.VERSION);
        return new StateHeader(in.getLong(), UTF_8.decode(in).toString());
    }

    private static void checkVersion(String what, int found, int known)
            throws StateMigrationException {
        if (found != known) {
            throw new StateMigrationException(
                    String.format(
                            "The state has %s version %d, but this release of flink-gpu reads"
                                    + " version %d.",
                            what, found, known));
        }
    }
}

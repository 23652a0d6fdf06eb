package io.flinkgpu.core.expr;

import io.flinkgpu.core.table.Int128;
import java.util.List;
import org.apache.flink.annotation.Internal;

/**
 * The hash that assigns keys to key groups, and the reference for its copy in expression.cu.
 *
 * <p>Checkpoints depend on it: a change needs a new {@link #VERSION} and a migration.
 */
@Internal
public final class KeyHash {
    public static final int VERSION = 1;

    private KeyHash() {}

    /** A row's key group, as an INT. */
    public static Expr keyGroup(List<Expr> keys, int keyGroups) {
        return Exprs.cast(
                Exprs.call(Op.FLOOR_MOD, Exprs.BIGINT, of(keys), Exprs.literal((long) keyGroups)),
                Exprs.INT);
    }

    public static long ofNull(long hash) {
        return mix(~hash);
    }

    /** A row's hash, as a BIGINT. No key is nested or floating-point. */
    public static Expr of(List<Expr> keys) {
        Expr hash = Exprs.literal(0L);
        for (Expr key : keys) {
            hash = Exprs.call(Op.HASH, Exprs.BIGINT, hash, key);
        }
        return hash;
    }

    /** For a value of fixed width, extended to 128 bits. */
    public static long of(long hash, Int128 value) {
        return mix(mix(hash ^ value.low()) ^ value.high());
    }

    /** Takes little-endian words of 8 bytes, the last filled with zeros, and then the length. */
    public static long of(long hash, byte[] value) {
        long mixed = hash;
        for (int start = 0; start < value.length; start += Long.BYTES) {
            long word = 0;
            for (int at = start; at < Math.min(start + Long.BYTES, value.length); at++) {
                word |= Byte.toUnsignedLong(value[at]) << (Byte.SIZE * (at - start));
            }
            mixed = mix(mixed ^ word);
        }
        return mix(mixed ^ value.length);
    }

    /** One step of the SplitMix64 generator. */
    private static long mix(long value) {
        long z = value + 0x9E3779B97F4A7C15L;
        z = (z ^ (z >>> 30)) * 0xBF58476D1CE4E5B9L;
        z = (z ^ (z >>> 27)) * 0x94D049BB133111EBL;
        return z ^ (z >>> 31);
    }
}

package io.flinkgpu.core.expr;

import io.flinkgpu.core.table.Int128;
import java.util.List;
import org.apache.flink.annotation.Internal;

/**
 * The hash that assigns keys to key groups. expression.cu has a copy, which must give the same
 * results.
 *
 * <p>Checkpoints depend on the hash, so a change needs a new {@link #VERSION} and a migration.
 */
@Internal
public final class KeyHash {
    public static final int VERSION = 1;

    private KeyHash() {}

    /** Returns the expression for a row's key group, as an INT. */
    public static Expr keyGroup(List<Expr> keys, int keyGroups) {
        return Exprs.cast(
                Exprs.call(Op.FLOOR_MOD, Exprs.BIGINT, of(keys), Exprs.literal((long) keyGroups)),
                Exprs.INT);
    }

    /** Mixes a NULL into a hash. */
    public static long ofNull(long hash) {
        return mix(~hash);
    }

    /**
     * Returns the expression for a row's hash, as a BIGINT. No key may be nested or floating-point.
     */
    public static Expr of(List<Expr> keys) {
        Expr hash = Exprs.literal(0L);
        for (Expr key : keys) {
            hash = Exprs.call(Op.HASH, Exprs.BIGINT, hash, key);
        }
        return hash;
    }

    /** Mixes a value of fixed width, extended to 128 bits, into a hash. */
    public static long of(long hash, Int128 value) {
        return mix(mix(hash ^ value.low()) ^ value.high());
    }

    /**
     * Mixes bytes into a hash: first as little-endian words of 8 bytes, the last padded with zeros,
     * and then their count.
     */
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

package io.flinkgpu.core.kernel;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.math.BigInteger;
import java.nio.ByteBuffer;
import org.apache.flink.annotation.Internal;

/**
 * The table of powers of ten with which json_numbers.cuh rounds decimal text to floating-point
 * numbers. Each entry has the layout of the struct {@code PowerOfTen} in that file.
 */
@Internal
public final class PowersOfTen {
    private static final int MIN_POWER = -343;
    private static final int MAX_POWER = 308;
    private static final int SIGNIFICAND_BITS = 128;
    private static final int ENTRY_BYTES = 24;
    private static final ByteBuffer TABLE = compute();

    private PowersOfTen() {}

    public static ByteBuffer table() {
        return TABLE.asReadOnlyBuffer();
    }

    private static ByteBuffer compute() {
        ByteBuffer table =
                ByteBuffer.allocate((MAX_POWER - MIN_POWER + 1) * ENTRY_BYTES).order(LITTLE_ENDIAN);
        for (int power = MIN_POWER; power <= MAX_POWER; power++) {
            BigInteger magnitude = BigInteger.TEN.pow(Math.abs(power));
            int exponent =
                    power >= 0
                            ? magnitude.bitLength() - SIGNIFICAND_BITS
                            : 1 - magnitude.bitLength() - SIGNIFICAND_BITS;
            BigInteger significand =
                    power >= 0
                            ? magnitude.shiftRight(exponent)
                            : BigInteger.ONE.shiftLeft(-exponent).divide(magnitude);
            boolean exact = power >= 0 && magnitude.getLowestSetBit() >= exponent;
            table.putLong(significand.longValue())
                    .putLong(significand.shiftRight(Long.SIZE).longValue())
                    .putInt(exponent)
                    .putInt(exact ? 1 : 0);
        }
        return table.flip();
    }
}

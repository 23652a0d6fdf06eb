package io.flinkgpu.formats.spi;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.flink.annotation.Internal;

/**
 * Builds the settings that a kernel reads from {@code Parameters::settings}: an array of
 * little-endian 32-bit words. The indexes that its methods return are indexes into that array.
 */
@Internal
public final class KernelSettingsBuilder {
    private int[] words = new int[64];
    private int size;

    /** Appends words, and returns the index of the first one. */
    public int add(int... values) {
        if (size + values.length > words.length) {
            words = Arrays.copyOf(words, 2 * (size + values.length));
        }
        System.arraycopy(values, 0, words, size, values.length);
        size += values.length;
        return size - values.length;
    }

    /**
     * Appends a buffer's remaining bytes, padded with zeros to whole words. Returns the index of
     * their first word.
     */
    public int add(ByteBuffer bytes) {
        int[] values = new int[(bytes.remaining() + Integer.BYTES - 1) / Integer.BYTES];
        ByteBuffer.allocate(values.length * Integer.BYTES)
                .put(bytes.duplicate())
                .clear()
                .order(LITTLE_ENDIAN)
                .asIntBuffer()
                .get(values);
        return add(values);
    }

    /** Appends an array's length and then its bytes. Returns the index of the length. */
    public int addWithLength(byte[] bytes) {
        int index = add(bytes.length);
        add(ByteBuffer.wrap(bytes));
        return index;
    }

    public void set(int index, int value) {
        words[index] = value;
    }

    public ByteBuffer toBytes() {
        ByteBuffer bytes = ByteBuffer.allocate(size * Integer.BYTES).order(LITTLE_ENDIAN);
        bytes.asIntBuffer().put(words, 0, size);
        return bytes;
    }
}

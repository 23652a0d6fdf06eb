package io.flinkgpu.formats.spi;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import java.nio.ByteBuffer;
import java.util.Arrays;
import org.apache.flink.annotation.Internal;

/** Builds a kernel's settings, as 32-bit words. */
@Internal
public final class Words {
    private int[] words = new int[64];
    private int size;

    /** Returns the index of the first. */
    public int add(int... values) {
        if (size + values.length > words.length) {
            words = Arrays.copyOf(words, 2 * (size + values.length));
        }
        System.arraycopy(values, 0, words, size, values.length);
        size += values.length;
        return size - values.length;
    }

    /** Adds the remaining bytes, padded with zeros. Returns the index of their first word. */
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

    /** Adds a length, and so many bytes. Returns the index of the length. */
    public int addSized(byte[] bytes) {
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

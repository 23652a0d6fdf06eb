package io.flinkgpu.formats.avro;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.stream.Collectors;

/**
 * Checks a message against its writer's schema before Avro reads it. Avro itself would allocate as
 * much as any length in the message asks for, and would follow nesting of any depth.
 */
final class AvroMessageCheck {
    private static final int MAX_DEPTH = 200;

    /**
     * Values such as nulls take no bytes, so their number needs a limit of its own. A message may
     * have this many values, plus {@link #VALUES_PER_BYTE} for each of its bytes.
     */
    private static final long FREE_VALUES = 1 << 20;

    private static final long VALUES_PER_BYTE = 16;
    private static final int MAX_INT_BYTES = 5;
    private static final int MAX_LONG_BYTES = 10;
    private static final int MAX_NAMED_FIELDS = 8;

    private final byte[] message;
    private final Deque<String> path = new ArrayDeque<>();
    private int at;
    private long valuesLeft;

    private AvroMessageCheck(byte[] message, int start) {
        this.message = message;
        this.at = start;
        this.valuesLeft = FREE_VALUES + VALUES_PER_BYTE * message.length;
    }

    /**
     * Returns the position at which the value that begins at {@code start} ends.
     *
     * @throws IOException if the message does not match the schema; it names the byte and the field
     */
    static int endOf(AvroSchema writer, byte[] message, int start) throws IOException {
        AvroMessageCheck check = new AvroMessageCheck(message, start);
        check.value(writer, 0);
        return check.at;
    }

    private void value(AvroSchema schema, int depth) throws IOException {
        if (depth > MAX_DEPTH) {
            throw mismatch("it is nested more than " + MAX_DEPTH + " deep");
        } else if (--valuesLeft < 0) {
            throw mismatch("it claims far more values than it has bytes");
        }
        switch (schema.type) {
            case NULL -> {}
            case BOOLEAN -> skip(1);
            case INT, ENUM -> varint(MAX_INT_BYTES);
            case LONG -> varint(MAX_LONG_BYTES);
            case FLOAT -> skip(Float.BYTES);
            case DOUBLE -> skip(Double.BYTES);
            case BYTES, STRING -> skip(varint(MAX_LONG_BYTES));
            case FIXED -> skip(schema.size());
            case ARRAY, MAP -> blocks(schema, depth);
            case UNION -> {
                long branch = varint(MAX_INT_BYTES);
                if (branch < 0 || branch >= schema.parts.size()) {
                    throw mismatch("a union has no branch " + branch);
                }
                value(schema.parts.get((int) branch), depth + 1);
            }
            case RECORD -> {
                for (AvroSchema.Field field : schema.fields) {
                    path.addLast(field.name());
                    value(field.schema(), depth + 1);
                    path.removeLast();
                }
            }
        }
    }

    /**
     * Skips the blocks of an array or a map. A negative item count is followed by the block's size
     * in bytes.
     */
    private void blocks(AvroSchema list, int depth) throws IOException {
        for (long count = varint(MAX_LONG_BYTES); count != 0; count = varint(MAX_LONG_BYTES)) {
            long size = count < 0 ? varint(MAX_LONG_BYTES) : 0;
            if (count > valuesLeft || count < -valuesLeft) {
                throw mismatch("a list claims " + count + " items");
            }
            int start = at;
            for (long item = Math.abs(count); item > 0; item--) {
                if (list.type == AvroSchema.Type.MAP) {
                    skip(varint(MAX_LONG_BYTES));
                }
                value(list.parts.get(0), depth + 1);
            }
            if (count < 0 && size != at - start) {
                throw mismatch("a block of " + (at - start) + " bytes claims to have " + size);
            }
        }
    }

    private long varint(int maxBytes) throws IOException {
        long zigzag = 0;
        for (int index = 0; index < maxBytes; index++) {
            skip(1);
            zigzag |= (message[at - 1] & 0x7fL) << (7 * index);
            if (message[at - 1] >= 0) {
                return (zigzag >>> 1) ^ -(zigzag & 1);
            }
        }
        throw mismatch("a variable-length integer is longer than " + maxBytes + " bytes");
    }

    private void skip(long bytes) throws IOException {
        if (bytes < 0 || bytes > message.length - at) {
            throw mismatch(
                    bytes == 1
                            ? "it ends too soon"
                            : "a value claims "
                                    + bytes
                                    + " bytes, and "
                                    + (message.length - at)
                                    + " are left");
        }
        at += (int) bytes;
    }

    private IOException mismatch(String cause) {
        String field = path.stream().limit(MAX_NAMED_FIELDS).collect(Collectors.joining("."));
        return new IOException(
                String.format(
                        "The message does not match its schema at byte %d%s: %s.",
                        at, field.isEmpty() ? "" : ", in field " + field, cause));
    }
}

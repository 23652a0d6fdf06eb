package io.flinkgpu.formats.avro;

import io.flinkgpu.core.internals.FormatMembers;
import java.util.Optional;

/** What stands before the binary Avro in a message. */
enum Framing {
    NONE,
    /** A zero and the id of the schema. */
    CONFLUENT;

    /**
     * That of what one of Flink's formats has nested in it. Empty for Avro's JSON encoding, and for
     * another registry's frames.
     *
     * @param direction {@code Serialization} or {@code Deserialization}
     */
    static Optional<Framing> of(Object nested, String direction) {
        String name = nested.getClass().getSimpleName();
        boolean plain = name.equals("Avro" + direction + "Schema");
        if ((!plain && !name.equals("ConfluentRegistryAvro" + direction + "Schema"))
                || !FormatMembers.ENCODING.read(nested).name().equals("BINARY")) {
            return Optional.empty();
        }
        return Optional.of(plain ? NONE : CONFLUENT);
    }
}

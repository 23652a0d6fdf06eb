package io.flinkgpu.formats.avro;

import io.flinkgpu.core.internals.FormatMembers;
import java.util.Optional;

/** The prefix that precedes the binary Avro in a message. */
enum AvroFraming {
    NONE,
    /** A zero byte, and the four-byte id of the writer's schema in a Confluent registry. */
    CONFLUENT;

    /**
     * Returns the framing that one of Flink's Avro formats uses, or empty for Avro's JSON encoding
     * and for other registries.
     *
     * @param nested the serializer or deserializer of Avro records that the format wraps
     * @param direction {@code Serialization} or {@code Deserialization}
     */
    static Optional<AvroFraming> of(Object nested, String direction) {
        String name = nested.getClass().getSimpleName();
        boolean plain = name.equals("Avro" + direction + "Schema");
        if ((!plain && !name.equals("ConfluentRegistryAvro" + direction + "Schema"))
                || !FormatMembers.ENCODING.read(nested).name().equals("BINARY")) {
            return Optional.empty();
        }
        return Optional.of(plain ? NONE : CONFLUENT);
    }
}

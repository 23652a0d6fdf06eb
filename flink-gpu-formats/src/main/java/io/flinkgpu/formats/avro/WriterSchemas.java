package io.flinkgpu.formats.avro;

import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.internals.FormatMembers;
import io.flinkgpu.formats.spi.RetryLaterException;
import java.io.ByteArrayInputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.HashMap;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import org.jspecify.annotations.Nullable;

/** The schemas that a registry has given, through the client of Flink's own deserializer. */
final class WriterSchemas {
    /** A zero, and the schema's id. */
    static final int FRAME_BYTES = 1 + Integer.BYTES;

    private static final int MAX_SCHEMAS = 1000;

    /** The registry's own code. A bare 404 may come from a wrong URL or a proxy. */
    private static final int SCHEMA_NOT_FOUND = 40403;

    /**
     * A producer registers its schema before it writes, but a replica of the registry may hear of
     * it later. So an id is unknown only if it still is this long after its message was fetched.
     */
    private static final Duration REPLICA_LAG = Duration.ofSeconds(10);

    private static final Duration RETRY_DELAY = Duration.ofMillis(250);

    private final Object deserializer;
    private final Map<Integer, AvroSchema> known = new HashMap<>();

    /** Ids that have been waited for in vain. Later batches ask for them, but do not wait again. */
    private final Set<Integer> givenUp = new HashSet<>();

    /** Keeps a flood of bad messages from being passed on to the registry. */
    private final Set<Integer> missingInBatch = new HashSet<>();

    private long patientUntil = System.nanoTime();
    private int generation;

    /** Takes a {@code RegistryAvroDeserializationSchema}. */
    WriterSchemas(Object deserializer) {
        this.deserializer = deserializer;
    }

    Map<Integer, AvroSchema> known() {
        return known;
    }

    /** Changes whenever {@link #known} does. */
    int generation() {
        return generation;
    }

    void beginBatch() {
        patientUntil = System.nanoTime() + REPLICA_LAG.toNanos();
        missingInBatch.clear();
        if (givenUp.size() > MAX_SCHEMAS) {
            givenUp.clear();
        }
    }

    /**
     * The schema with which a message was written.
     *
     * @throws IOException if the message is at fault
     * @throws IllegalStateException if the registry is, which says nothing about the message
     * @throws RetryLaterException if the registry does not know the id yet
     */
    AvroSchema of(byte[] message) throws IOException {
        if (message.length < FRAME_BYTES || message[0] != 0) {
            throw new IOException(
                    "It does not begin with a zero and a schema's id, as Confluent's serializer"
                            + " writes them. Plain Avro needs the format avro.");
        }
        int id = ByteBuffer.wrap(message).getInt(1);
        AvroSchema schema = known.get(id);
        if (schema != null) {
            return schema;
        }
        Object found = missingInBatch.contains(id) ? null : ask(id, message);
        if (found == null) {
            String reason = "The registry has no Avro schema with id " + id + ".";
            if (!givenUp.contains(id) && System.nanoTime() - patientUntil < 0) {
                throw new RetryLaterException(reason, RETRY_DELAY);
            }
            givenUp.add(id);
            missingInBatch.add(id);
            throw new IOException(reason);
        }
        givenUp.remove(id);
        if (known.size() == MAX_SCHEMAS) {
            known.clear();
        }
        schema = AvroSchema.parse(found.toString());
        known.put(id, schema);
        generation++;
        return schema;
    }

    private @Nullable Object ask(int id, byte[] message) {
        try {
            FormatMembers.INITIALIZE_AVRO.call(deserializer);
            Object coder = FormatMembers.SCHEMA_CODER.read(deserializer);
            return FormatMembers.READ_SCHEMA.call(coder, new ByteArrayInputStream(message));
        } catch (Exception e) {
            Throwable cause = e.getCause();
            if (cause != null
                    && cause.getClass().getSimpleName().equals("RestClientException")
                    && FormatMembers.REGISTRY_ERROR_CODE.read(cause) == SCHEMA_NOT_FOUND) {
                return null;
            }
            throw new IllegalStateException(
                    String.format(
                            "The schema registry did not give the schema with id %d: %s",
                            id, requireNonNullElse(cause, e)),
                    e);
        }
    }
}

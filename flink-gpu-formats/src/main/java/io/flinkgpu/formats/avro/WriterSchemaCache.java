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

/**
 * A cache of writers' schemas by id. It fetches them from a Confluent registry through the client
 * of Flink's own deserializer, so that all of the format's options apply. It belongs to one {@link
 * AvroReader}, and blocks the task thread while it fetches.
 */
final class WriterSchemaCache {
    /** The length of a message's prefix: a zero byte, and the schema's id. */
    static final int FRAME_BYTES = 1 + Integer.BYTES;

    private static final int MAX_SCHEMAS = 1000;

    /**
     * The registry's error code for an unknown id. A bare HTTP 404 may come from a wrong URL or a
     * proxy.
     */
    private static final int SCHEMA_NOT_FOUND = 40403;

    /**
     * How long after the start of a batch an unknown id is asked for again. A producer registers
     * its schema before it writes, but a replica of the registry may learn of it later.
     */
    private static final Duration REPLICA_LAG = Duration.ofSeconds(10);

    private static final Duration RETRY_DELAY = Duration.ofMillis(250);

    private final Object deserializer;
    private final Map<Integer, AvroSchema> known = new HashMap<>();

    /**
     * Ids that stayed unknown for {@link #REPLICA_LAG}. Later batches ask for them once, but do not
     * wait again.
     */
    private final Set<Integer> givenUp = new HashSet<>();

    /**
     * Ids given up on in this batch. They are not asked for again, so that a flood of bad messages
     * does not become a flood of requests.
     */
    private final Set<Integer> missingInBatch = new HashSet<>();

    private long retryDeadlineNanos = System.nanoTime();
    private int generation;

    /** Takes a {@code RegistryAvroDeserializationSchema}. */
    WriterSchemaCache(Object deserializer) {
        this.deserializer = deserializer;
    }

    Map<Integer, AvroSchema> known() {
        return known;
    }

    /** Returns a number that changes whenever {@link #known()} does. */
    int generation() {
        return generation;
    }

    void beginBatch() {
        retryDeadlineNanos = System.nanoTime() + REPLICA_LAG.toNanos();
        missingInBatch.clear();
        if (givenUp.size() > MAX_SCHEMAS) {
            givenUp.clear();
        }
    }

    /**
     * Returns the schema with which a message was written, and fetches it if it is not cached.
     *
     * @throws IOException if the message has no valid prefix, or an id that stays unknown
     * @throws IllegalStateException if the registry fails, which says nothing about the message
     * @throws RetryLaterException if the registry does not know the id yet
     */
    AvroSchema schemaOf(byte[] message) throws IOException {
        if (message.length < FRAME_BYTES || message[0] != 0) {
            throw new IOException(
                    "The message does not begin with a zero byte and a schema id, which Confluent's"
                            + " serializer writes. For plain Avro, use the format 'avro'.");
        }
        int id = ByteBuffer.wrap(message).getInt(1);
        AvroSchema schema = known.get(id);
        if (schema != null) {
            return schema;
        }
        Object found = missingInBatch.contains(id) ? null : fetch(id, message);
        if (found == null) {
            String reason = "The registry has no Avro schema with id " + id + ".";
            if (!givenUp.contains(id) && System.nanoTime() - retryDeadlineNanos < 0) {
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

    /** Returns Avro's schema object for an id, or null if the registry does not know the id. */
    private @Nullable Object fetch(int id, byte[] message) {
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

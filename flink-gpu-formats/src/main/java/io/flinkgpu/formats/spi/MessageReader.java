package io.flinkgpu.formats.spi;

import io.flinkgpu.core.kernel.Kernel;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.function.Consumer;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * One format for one schema, as a task reads it: Flink's own deserializer, and the kernel that
 * gives the same rows for the regular messages.
 */
@Internal
public interface MessageReader {
    /** As an error names the format, such as {@code JSON}. */
    String name();

    RowType schema();

    /** Empty where only Flink's deserializer knows the format, or these options of it. */
    Optional<Kernel> kernel();

    /** Returns the reason that EXPLAIN shows where {@link #kernel} is empty, as a clause. */
    String whyNoKernel();

    /** What the kernel finds at {@code settings} of columns.cuh. */
    ByteBuffer settings(SchemaTable nodes);

    /** The messages that follow are of another batch, all of which have been fetched by now. */
    default void beginBatch() {}

    /** Is shown a message that the kernel has flagged, and tells whether it can now read more. */
    default boolean learn(byte[] message) {
        return false;
    }

    /**
     * Flink's rows of a message or of a tombstone, were it to ignore no error.
     *
     * @throws IOException if the message is at fault. Any other exception fails the job.
     */
    List<@Nullable RowData> read(byte @Nullable [] message) throws IOException;

    /**
     * Hands out the rows of {@link #read(byte[])} in turn, and none of a message that it refuses. A
     * format whose messages can have very many rows does not hold them all at once.
     */
    default void read(byte @Nullable [] message, Consumer<@Nullable RowData> rows)
            throws IOException {
        read(message).forEach(rows);
    }

    /** Whether errors are to be ignored. */
    default boolean isLenient() {
        return false;
    }

    /** What a lenient format makes of a message that {@link #read} refuses. */
    default void readLeniently(byte[] message, Consumer<@Nullable RowData> rows)
            throws IOException {}

    /** Why a message must not even be shown to Flink's deserializer, if it must not. */
    default Optional<String> objection(byte[] message) {
        return Optional.empty();
    }

    /** Why {@link #read} has refused a message, in sentences. */
    default String explain(byte[] message, IOException refusal) {
        return Refusals.causes(refusal) + " " + Refusals.asBytes(message);
    }

    /** The option that lets a job go on past a bad message, if the format has one. */
    default Optional<String> leniencyOption() {
        return Optional.empty();
    }

    /**
     * What an open deserializer makes of a message. JSON gives null for an object it gave up on.
     */
    static List<@Nullable RowData> rows(
            DeserializationSchema<RowData> deserializer, byte @Nullable [] message)
            throws IOException {
        List<@Nullable RowData> rows = new ArrayList<>(1);
        deserializer.deserialize(message, new ListCollector<>(rows));
        return rows;
    }
}

package io.flinkgpu.formats.spi;

import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/**
 * A format for which we have kernels. It recognizes Flink's own deserializer and serializer of that
 * format, reads their options, and sets up kernels that give the same results.
 *
 * <p>An implementation has no state, and all threads share one instance. It must load without
 * Flink's jar of the format, which a cluster may lack, so it recognizes classes by their names.
 */
@Internal
public interface MessageFormat {
    /** Returns the values of a table's {@code format} option that this covers. */
    List<String> identifiers();

    /**
     * Refuses columns that Flink's format would accept now and fail on later.
     *
     * @throws org.apache.flink.table.api.ValidationException naming the column
     */
    default void checkSchema(RowType schema) {}

    /**
     * Returns a reader that gives the rows of a deserializer, or nothing if that is of another
     * format. The deserializer need not be open until the first message is read.
     */
    Optional<MessageReader> readerFor(DeserializationSchema<RowData> stock, RowType schema);

    /**
     * Returns a kernel that writes the bytes of a serializer, or nothing if that is of another
     * format or has options that the kernel lacks.
     */
    Optional<MessageWriter> writerFor(SerializationSchema<RowData> stock);

    /**
     * Whether an object's class has this name below {@code org.apache.flink.formats}, such as
     * {@code csv.CsvRowDataSerializationSchema}. A subclass may behave otherwise, and is no match.
     */
    static boolean hasClass(Object stock, String name) {
        return stock.getClass().getName().equals("org.apache.flink.formats." + name);
    }
}

package io.flinkgpu.formats.spi;

import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Consumer;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.util.Collector;
import org.apache.flink.util.ExceptionUtils;
import org.jspecify.annotations.Nullable;

/**
 * Runs Flink's deserializer on a message that may have very many rows, and passes them on without
 * holding them all. In a JSON array of objects, three bytes are enough to make a row with all
 * declared fields.
 */
@Internal
public final class StreamedRows {
    private static final int MAX_HELD_ROWS = 1024;

    private StreamedRows() {}

    /**
     * Passes on all rows of a message, or none if the message is malformed. A message with too many
     * rows to hold is therefore deserialized twice, the first time only to check it.
     */
    public static void readAllOrNone(
            DeserializationSchema<RowData> deserializer,
            byte @Nullable [] message,
            Consumer<@Nullable RowData> rows)
            throws IOException {
        List<@Nullable RowData> held = new ArrayList<>(1);
        new Forwarder(
                        row -> {
                            if (held.size() < MAX_HELD_ROWS) {
                                held.add(row);
                            }
                        })
                .run(deserializer, message);
        if (held.size() < MAX_HELD_ROWS) {
            held.forEach(rows);
        } else {
            new Forwarder(rows).run(deserializer, message);
        }
    }

    /** Passes on each row as soon as it is read, even if the message then proves malformed. */
    public static void forEach(
            DeserializationSchema<RowData> deserializer,
            byte[] message,
            Consumer<@Nullable RowData> rows)
            throws IOException {
        new Forwarder(rows).run(deserializer, message);
    }

    /**
     * A collector that passes rows to a consumer, and rethrows the consumer's failure unchanged.
     * The deserializer catches what its collector throws, and would report or ignore it as a parse
     * error.
     */
    private static final class Forwarder implements Collector<RowData> {
        private final Consumer<@Nullable RowData> rows;
        private @Nullable Throwable failure;

        Forwarder(Consumer<@Nullable RowData> rows) {
            this.rows = rows;
        }

        void run(DeserializationSchema<RowData> deserializer, byte @Nullable [] message)
                throws IOException {
            try {
                deserializer.deserialize(message, this);
            } finally {
                rethrowFailure();
            }
        }

        @Override
        public void collect(@Nullable RowData row) {
            rethrowFailure();
            try {
                rows.accept(row);
            } catch (RuntimeException | Error e) {
                failure = e;
                throw e;
            }
        }

        private void rethrowFailure() {
            if (failure != null) {
                ExceptionUtils.rethrow(failure);
            }
        }

        @Override
        public void close() {}
    }
}

package io.flinkgpu.formats.json;

import java.io.EOFException;
import java.io.IOException;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.formats.common.TimestampFormat;
import org.apache.flink.formats.json.JsonFormatOptions;
import org.apache.flink.formats.json.JsonFormatOptionsUtil;
import org.apache.flink.formats.json.JsonParserRowDataDeserializationSchema;
import org.apache.flink.formats.json.JsonRowDataDeserializationSchema;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonFactory;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonParser;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.JsonToken;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.util.JsonParserDelegate;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.jspecify.annotations.Nullable;

/** Flink's own JSON code, set up as its {@code json} format does it. */
@Internal
public final class FlinkJson {
    private FlinkJson() {}

    /** Throws a {@link ValidationException} that names a column which JSON cannot hold. */
    public static void checkSchema(RowType schema) {
        for (RowType.RowField column : schema.getFields()) {
            if (LogicalTypeChecks.hasNested(
                    column.getType(),
                    type ->
                            type instanceof MapType map
                                    && !map.getKeyType().is(LogicalTypeFamily.CHARACTER_STRING))) {
                throw new ValidationException(
                        String.format(
                                "Column `%s` has type %s, but the keys of a MAP in JSON are"
                                        + " strings.",
                                column.getName(), column.getType()));
            }
        }
    }

    /** An open deserializer: the one that reads tokens, or the older one that builds a tree. */
    @SuppressWarnings("NullAway") // Neither uses its context.
    static DeserializationSchema<RowData> deserializer(
            RowType schema, ReadableConfig options, boolean tokens, boolean lenient) {
        boolean failOnMissingField = options.get(JsonFormatOptions.FAIL_ON_MISSING_FIELD);
        TimestampFormat timestamps = JsonFormatOptionsUtil.getTimestampFormat(options);
        DeserializationSchema<RowData> deserializer =
                tokens
                        ? new Terminating(schema, failOnMissingField, lenient, timestamps)
                        : new JsonRowDataDeserializationSchema(
                                schema,
                                InternalTypeInfo.of(schema),
                                failOnMissingField,
                                lenient,
                                timestamps);
        try {
            deserializer.open(null);
        } catch (Exception e) {
            throw new IllegalStateException("Flink's JSON deserializer did not open.", e);
        }
        return deserializer;
    }

    /**
     * When it ignores an error, Flink's deserializer can lose its place, and then asks for tokens
     * beyond the end for ever. This one gives up on such a message.
     */
    private static final class Terminating extends JsonParserRowDataDeserializationSchema {
        private static final long serialVersionUID = 1L;

        Terminating(
                RowType schema,
                boolean failOnMissingField,
                boolean lenient,
                TimestampFormat timestamps) {
            super(schema, InternalTypeInfo.of(schema), failOnMissingField, lenient, timestamps);
        }

        @Override
        public void open(InitializationContext context) throws Exception {
            super.open(context);
            JsonFactory stock = objectMapper.getFactory();
            objectMapper =
                    new ObjectMapper(
                            new JsonFactory() {
                                @Override
                                public JsonParser createParser(byte[] message) throws IOException {
                                    return new EndGuard(stock.createParser(message));
                                }
                            });
        }
    }

    private static final class EndGuard extends JsonParserDelegate {
        private static final int MAX_READS_BEYOND_END = 64;

        private int readsBeyondEnd;

        EndGuard(JsonParser parser) {
            super(parser);
        }

        @Override
        public @Nullable JsonToken nextToken() throws IOException {
            JsonToken token = super.nextToken();
            if (token == null && ++readsBeyondEnd > MAX_READS_BEYOND_END) {
                throw new EOFException("The message has ended.");
            }
            return token;
        }
    }
}

package io.flinkgpu.formats.csv;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.internals.FormatMembers;
import io.flinkgpu.formats.spi.KernelSettingsBuilder;
import java.nio.ByteBuffer;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.formats.csv.CsvRowDataDeserializationSchema;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.dataformat.csv.CsvSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.logical.RowType;

/** The options of one of Flink's CSV serializers or deserializers. */
record CsvDialect(CsvSchema options) {
    /** Stands for a quote or escape character that is not set. Must match csv_dialect.cuh. */
    private static final int NO_CHARACTER = 256;

    private static final int ASCII = 128;

    static CsvDialect of(Object stock) {
        return new CsvDialect(FormatMembers.CSV_SCHEMA.as(CsvSchema.class).read(stock));
    }

    /**
     * Returns whether the kernels support these options. The delimiter, the quote and the escape
     * must be different ASCII characters, and none a line break or NUL. The separator of array
     * elements must not be empty.
     */
    boolean isSupportedByKernels() {
        int[] special =
                IntStream.of(
                                options.getColumnSeparator(),
                                options.getQuoteChar(),
                                options.getEscapeChar(),
                                '\n',
                                '\r',
                                0)
                        .filter(character -> character >= 0)
                        .toArray();
        return IntStream.of(special).filter(character -> character < ASCII).distinct().count()
                        == special.length
                && !options.getArrayElementSeparator().isEmpty();
    }

    /**
     * Returns the {@code Dialect} struct of csv_dialect.cuh, followed by the separator of array
     * elements and the null literal.
     */
    ByteBuffer toBytes(boolean lenient, boolean plainDecimals) {
        byte[] separator = options.getArrayElementSeparator().getBytes(UTF_8);
        String literal = options.getNullValueString();
        byte[] nullText = requireNonNullElse(literal, "").getBytes(UTF_8);
        KernelSettingsBuilder words = new KernelSettingsBuilder();
        words.add(
                options.getColumnSeparator(),
                options.usesQuoteChar() ? options.getQuoteChar() : NO_CHARACTER,
                options.usesEscapeChar() ? options.getEscapeChar() : NO_CHARACTER,
                options.allowsComments() ? 1 : 0,
                separator.length,
                literal == null ? -1 : nullText.length,
                lenient ? 1 : 0,
                plainDecimals ? 1 : 0);
        words.add(
                ByteBuffer.allocate(separator.length + nullText.length)
                        .put(separator)
                        .put(nullText)
                        .flip());
        return words.toBytes();
    }

    /** Returns a new, open deserializer of Flink with these options. */
    @SuppressWarnings("NullAway") // The deserializer does not use the context of open().
    DeserializationSchema<RowData> deserializer(RowType schema, boolean lenient) {
        CsvRowDataDeserializationSchema.Builder builder =
                new CsvRowDataDeserializationSchema.Builder(schema, InternalTypeInfo.of(schema))
                        .setFieldDelimiter(options.getColumnSeparator())
                        .setAllowComments(options.allowsComments())
                        .setArrayElementDelimiter(options.getArrayElementSeparator())
                        .setIgnoreParseErrors(lenient)
                        .disableQuoteCharacter();
        if (options.usesQuoteChar()) {
            builder.setQuoteCharacter((char) options.getQuoteChar());
        }
        if (options.usesEscapeChar()) {
            builder.setEscapeCharacter((char) options.getEscapeChar());
        }
        Optional.ofNullable(options.getNullValueString()).ifPresent(builder::setNullLiteral);
        CsvRowDataDeserializationSchema deserializer = builder.build();
        deserializer.open(null);
        return deserializer;
    }
}

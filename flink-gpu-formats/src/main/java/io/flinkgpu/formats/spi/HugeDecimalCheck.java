package io.flinkgpu.formats.spi;

import static java.nio.charset.StandardCharsets.ISO_8859_1;

import io.flinkgpu.core.table.Schemas;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.Function;
import java.util.regex.Pattern;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.table.data.GenericArrayData;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarCharType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.jspecify.annotations.Nullable;

/**
 * Protects a text format from a DECIMAL such as {@code 1e999999999}, which Flink's deserializer
 * would take hours to round.
 *
 * <p>A message is suspect if it is long, or has a huge exponent anywhere. It is then deserialized
 * with each DECIMAL declared as a STRING, to see whether the huge number is in a DECIMAL field.
 */
@Internal
public final class HugeDecimalCheck {
    private static final int MAX_CHARS = 10_000;
    private static final Pattern HUGE_EXPONENT = Pattern.compile("[eE][+-]?+0*+\\d{6}");

    private final RowType schema;
    private final @Nullable DeserializationSchema<RowData> asText;

    /**
     * Creates the check for one schema.
     *
     * @param lenient creates, for a given schema, an open deserializer that ignores parse errors
     */
    public HugeDecimalCheck(
            RowType schema, Function<RowType, DeserializationSchema<RowData>> lenient) {
        this.schema = schema;
        this.asText =
                LogicalTypeChecks.hasNested(schema, DecimalType.class::isInstance)
                        ? lenient.apply((RowType) decimalsAsStrings(schema))
                        : null;
    }

    private static LogicalType decimalsAsStrings(LogicalType type) {
        List<LogicalType> parts =
                type.getChildren().stream().map(HugeDecimalCheck::decimalsAsStrings).toList();
        return switch (type.getTypeRoot()) {
            case DECIMAL -> VarCharType.STRING_TYPE;
            case ROW -> Schemas.of(((RowType) type).getFieldNames(), parts);
            case ARRAY -> new ArrayType(parts.get(0));
            case MAP -> new MapType(parts.get(0), parts.get(1));
            default -> type;
        };
    }

    /** Returns an error text that names the field, if the message has a huge DECIMAL. */
    public Optional<String> precheck(byte[] message) {
        if (asText == null || !isHuge(new String(message, ISO_8859_1))) {
            return Optional.empty();
        }
        try {
            List<String> fields = new ArrayList<>();
            StreamedRows.forEach(
                    asText,
                    message,
                    row -> hugeDecimalFields(row, schema, "").findFirst().ifPresent(fields::add));
            return fields.stream()
                    .findFirst()
                    .map(
                            field ->
                                    String.format(
                                            "The DECIMAL in field %s has more than %d characters,"
                                                    + " or an exponent of six digits. %s",
                                            field, MAX_CHARS, MessageErrors.quoteAsText(message)));
        } catch (IOException seenAgainByFlink) {
            return Optional.empty();
        }
    }

    private static boolean isHuge(String text) {
        return text.length() > MAX_CHARS || HUGE_EXPONENT.matcher(text).find();
    }

    private static Stream<String> hugeDecimalFields(
            @Nullable Object value, LogicalType type, String name) {
        if (value instanceof GenericRowData row && type instanceof RowType fields) {
            return IntStream.range(0, row.getArity())
                    .filter(at -> !row.isNullAt(at))
                    .boxed()
                    .flatMap(
                            at ->
                                    hugeDecimalFields(
                                            row.getField(at),
                                            fields.getTypeAt(at),
                                            fields.getFields().get(at).getName()));
        } else if (value instanceof MapData map) {
            return hugeDecimalFields(map.valueArray(), type, name);
        } else if (value instanceof GenericArrayData array) {
            LogicalType element = type.getChildren().get(type.getChildren().size() - 1);
            return Arrays.stream(array.toObjectArray())
                    .flatMap(each -> hugeDecimalFields(each, element, name));
        }
        return type instanceof DecimalType && isHuge(String.valueOf(value))
                ? Stream.of(name)
                : Stream.empty();
    }
}

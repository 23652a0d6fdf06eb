package io.flinkgpu.formats.decode;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.formats.StockFormat;
import io.flinkgpu.testing.internal.RandomData;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.BiConsumer;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.TimeType;
import org.apache.flink.table.types.logical.TimestampType;

/** Generates random schemas and options that are valid for each format. */
public final class RandomFormats {
    private RandomFormats() {}

    /**
     * Returns a schema without MAPs and with one level of nesting, which is all that CSV allows.
     */
    public static RowType csvSchema(RandomData data) {
        return Schemas.of(
                data.schema(0).getChildren().stream()
                        .map(
                                type ->
                                        data.oneIn(8)
                                                ? data.schema(0)
                                                : data.oneIn(6) ? new ArrayType(type) : type)
                        .map(
                                type ->
                                        type instanceof TimeType
                                                ? new TimeType(data.random().nextInt(4))
                                                : type)
                        .toList());
    }

    public static StockFormat csv(RandomData data) {
        Map<String, String> options = new HashMap<>();
        BiConsumer<String, List<String>> sometimes =
                (key, values) -> {
                    if (data.oneIn(3)) {
                        options.put(key, data.pick(values));
                    }
                };
        sometimes.accept("field-delimiter", List.of("\\t", "|", " ", ":"));
        sometimes.accept(
                data.oneIn(3) ? "disable-quote-character" : "allow-comments", List.of("true"));
        if (!options.containsKey("disable-quote-character")) {
            sometimes.accept("quote-character", List.of("'", "~"));
        }
        sometimes.accept("escape-character", List.of("\\", "^"));
        sometimes.accept("array-element-delimiter", List.of("#", "/", "é"));
        sometimes.accept("null-literal", List.of("null", "", "\\N", "n/a"));
        sometimes.accept("ignore-parse-errors", List.of("true"));
        sometimes.accept("write-bigdecimal-in-scientific-notation", List.of("false"));
        return new StockFormat("csv", options);
    }

    /**
     * Returns a schema with plain field names, as Avro needs, and with TIMESTAMP(3) as its only
     * timestamp type, as Flink's mapping to Avro needs.
     */
    public static RowType avroSchema(RandomData data) {
        return (RowType) forAvro(data.oneIn(10) ? RandomData.ALL_TYPES : data.schema(3));
    }

    private static LogicalType forAvro(LogicalType type) {
        List<LogicalType> parts = type.getChildren().stream().map(RandomFormats::forAvro).toList();
        return switch (type.getTypeRoot()) {
            case ROW -> Schemas.of(parts);
            case ARRAY -> new ArrayType(parts.get(0));
            case MAP -> new MapType(parts.get(0), parts.get(1));
            case TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
                    new TimestampType(3);
            default -> type;
        };
    }
}

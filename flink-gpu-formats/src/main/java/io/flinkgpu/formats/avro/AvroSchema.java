package io.flinkgpu.formats.avro;

import java.io.IOException;
import java.io.UncheckedIOException;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Optional;
import java.util.stream.StreamSupport;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.core.json.JsonReadFeature;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.json.JsonMapper;
import org.apache.flink.table.types.logical.LogicalType;
import org.jspecify.annotations.Nullable;

/**
 * The parts of an Avro schema that determine its binary encoding, parsed from the schema's JSON.
 * Named types may refer to themselves, so schemas can form cycles.
 */
final class AvroSchema {
    enum Type {
        NULL,
        BOOLEAN,
        INT,
        LONG,
        FLOAT,
        DOUBLE,
        BYTES,
        STRING,
        FIXED,
        ENUM,
        ARRAY,
        MAP,
        UNION,
        RECORD
    }

    record Field(
            String name,
            List<String> aliases,
            AvroSchema schema,
            @Nullable JsonNode defaultValue) {}

    private static final ObjectMapper JSON =
            JsonMapper.builder().enable(JsonReadFeature.ALLOW_NON_NUMERIC_NUMBERS).build();

    final Type type;

    /** The full name; empty for a type that has none. */
    final String name;

    final List<Field> fields = new ArrayList<>();

    /** The branches of a union; or the one schema of an array's items or a map's values. */
    final List<AvroSchema> parts = new ArrayList<>();

    private final JsonNode source;

    private AvroSchema(Type type, String name, JsonNode source) {
        this.type = type;
        this.name = name;
        this.source = source;
    }

    /** Parses a schema's JSON. Avro has printed that JSON, so it is not validated again. */
    static AvroSchema parse(String json) {
        try {
            return parse(JSON.readTree(json), "", new HashMap<>());
        } catch (IOException e) {
            throw new UncheckedIOException(e);
        }
    }

    private static AvroSchema parse(
            JsonNode node, String namespace, Map<String, AvroSchema> named) {
        if (node.isArray()) {
            AvroSchema union = new AvroSchema(Type.UNION, "", node);
            node.forEach(branch -> union.parts.add(parse(branch, namespace, named)));
            return union;
        }
        String word = node.isTextual() ? node.asText() : node.path("type").asText();
        AvroSchema known = named.getOrDefault(qualify(word, namespace), named.get(word));
        if (node.isTextual() && known != null) {
            return known;
        }
        Type type =
                word.equals("error") ? Type.RECORD : Type.valueOf(word.toUpperCase(Locale.ROOT));
        boolean hasName = type == Type.RECORD || type == Type.ENUM || type == Type.FIXED;
        String name =
                hasName
                        ? qualify(
                                node.path("name").asText(),
                                node.path("namespace").asText(namespace))
                        : "";
        AvroSchema schema = new AvroSchema(type, name, node);
        if (hasName) {
            named.put(name, schema);
        } else if (type == Type.ARRAY || type == Type.MAP) {
            schema.parts.add(
                    parse(node.path(type == Type.ARRAY ? "items" : "values"), namespace, named));
        }
        if (type == Type.RECORD) {
            String inner = name.substring(0, Math.max(0, name.lastIndexOf('.')));
            for (JsonNode field : node.path("fields")) {
                schema.fields.add(
                        new Field(
                                field.path("name").asText(),
                                texts(field.path("aliases")),
                                parse(field.path("type"), inner, named),
                                field.get("default")));
            }
        }
        return schema;
    }

    private static String qualify(String name, String namespace) {
        return name.contains(".") || namespace.isEmpty() ? name : namespace + "." + name;
    }

    private static List<String> texts(JsonNode array) {
        return StreamSupport.stream(array.spliterator(), false).map(JsonNode::asText).toList();
    }

    /** Returns the size in bytes of a {@code fixed} type. */
    int size() {
        return source.path("size").asInt();
    }

    List<String> symbols() {
        return texts(source.path("symbols"));
    }

    /** Returns an enum's default, which replaces a writer's symbol that this enum lacks. */
    Optional<String> defaultSymbol() {
        return Optional.ofNullable(source.path("default").textValue());
    }

    boolean hasAliasesWithin() {
        return source.findValue("aliases") != null;
    }

    /**
     * Returns the other branch if this is a union of null and one other type, and otherwise this.
     */
    AvroSchema withoutNull() {
        return nullBranch() >= 0 && parts.size() == 2 ? parts.get(1 - nullBranch()) : this;
    }

    /** Returns the index of a union's null branch, or -1 if there is none. */
    int nullBranch() {
        return type == Type.UNION
                ? parts.stream().map(part -> part.type).toList().indexOf(Type.NULL)
                : -1;
    }

    /**
     * Returns whether Flink's Avro converters map this type, which must not be a union, to a column
     * of the given type. Nested types are not compared.
     */
    boolean matchesColumn(LogicalType column) {
        return switch (column.getTypeRoot()) {
            case BOOLEAN -> type == Type.BOOLEAN;
            case TINYINT, SMALLINT, INTEGER, DATE, TIME_WITHOUT_TIME_ZONE -> type == Type.INT;
            case BIGINT, TIMESTAMP_WITHOUT_TIME_ZONE, TIMESTAMP_WITH_LOCAL_TIME_ZONE ->
                    type == Type.LONG;
            case FLOAT -> type == Type.FLOAT;
            case DOUBLE -> type == Type.DOUBLE;
            case CHAR, VARCHAR -> type == Type.STRING || type == Type.ENUM;
            case BINARY, VARBINARY, DECIMAL -> type == Type.BYTES || type == Type.FIXED;
            case ARRAY -> type == Type.ARRAY;
            case MAP -> type == Type.MAP;
            case ROW -> type == Type.RECORD && fields.size() == column.getChildren().size();
            default -> false;
        };
    }
}

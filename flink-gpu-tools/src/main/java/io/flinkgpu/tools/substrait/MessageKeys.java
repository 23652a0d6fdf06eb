package io.flinkgpu.tools.substrait;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.udf.substrait.SubstraitNames;
import java.io.IOException;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * Finds out how the keys of JSON messages spell a plan's column names. JSON keys are
 * case-sensitive, while the SQL tools that produce plans often change the case of names. A column
 * whose key is not found would silently read as NULL.
 *
 * <p>An instance stands for one type, and has a child for each field of a ROW.
 */
final class MessageKeys {
    private static final ObjectMapper JSON = new ObjectMapper();

    /**
     * Limits the remembered keys that match no column, since an object that is used as a map can
     * have any number of keys.
     */
    private static final int MAX_OTHER_KEYS = 100;

    private final Map<String, MessageKeys> fields = new LinkedHashMap<>();
    private final Set<String> seenKeys = new LinkedHashSet<>();
    private final LogicalType type;
    private boolean sawObject;
    private boolean allFieldsSeen;

    MessageKeys(LogicalType type) {
        this.type = type;
        LogicalType inner = type;
        while (inner instanceof ArrayType array) {
            inner = array.getElementType();
        }
        if (inner instanceof RowType row) {
            row.getFields()
                    .forEach(
                            field -> fields.put(field.getName(), new MessageKeys(field.getType())));
        }
        allFieldsSeen = fields.isEmpty();
    }

    /**
     * Records the keys of a message. Once every column has been seen, messages are no longer
     * parsed.
     */
    void observe(byte[] message) {
        try {
            if (!allFieldsSeen) {
                observe(JSON.readTree(message));
            }
        } catch (IOException damaged) {
            // The job reports the malformed message when it reads it.
        }
    }

    private void observe(JsonNode node) {
        if (node.isArray()) {
            node.forEach(this::observe);
        } else if (node.isObject() && !allFieldsSeen) {
            sawObject = true;
            for (Map.Entry<String, JsonNode> property : node.properties()) {
                Optional<String> field = SubstraitNames.match(property.getKey(), fields.keySet());
                if (field.isPresent() || seenKeys.size() < MAX_OTHER_KEYS) {
                    seenKeys.add(property.getKey());
                }
                field.map(fields::get).ifPresent(keys -> keys.observe(property.getValue()));
            }
            allFieldsSeen =
                    fields.entrySet().stream()
                            .allMatch(
                                    field ->
                                            field.getValue().allFieldsSeen
                                                    && SubstraitNames.match(
                                                                    field.getKey(), seenKeys)
                                                            .isPresent());
        }
    }

    /**
     * Returns the plan's schema with the names as the messages spell them.
     *
     * @throws IllegalArgumentException if no message has a key for one of the top-level columns
     */
    RowType schema(String topic) {
        for (String column : fields.keySet()) {
            checkArgument(
                    !sawObject || SubstraitNames.match(column, seenKeys).isPresent(),
                    "The plan's table has the column `%s`, but no message of %s has that key. They"
                            + " have %s.",
                    column,
                    topic,
                    seenKeys);
        }
        return (RowType) respelled(type);
    }

    private LogicalType respelled(LogicalType part) {
        if (part instanceof ArrayType array) {
            return new ArrayType(respelled(array.getElementType()));
        }
        return fields.isEmpty()
                ? part
                : Schemas.of(
                        fields.keySet().stream()
                                .map(
                                        name ->
                                                SubstraitNames.match(name, seenKeys)
                                                        .filter(key -> !fields.containsKey(key))
                                                        .orElse(name))
                                .toList(),
                        fields.values().stream()
                                .map(field -> field.respelled(field.type))
                                .toList());
    }
}

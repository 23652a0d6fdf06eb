package io.flinkgpu.tools.substrait;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.udf.substrait.Names;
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
 * Finds how some messages spell a plan's columns. JSON's keys have a case, which SQL's producers
 * change, and a key that is not found would read as NULL without a word.
 */
final class MessageKeys {
    private static final ObjectMapper JSON = new ObjectMapper();

    /** An object that is used as a map may have any number of keys. */
    private static final int MAX_OTHER_KEYS = 100;

    private final Map<String, MessageKeys> fields = new LinkedHashMap<>();
    private final Set<String> seen = new LinkedHashSet<>();
    private final LogicalType type;
    private boolean observed;
    private boolean complete;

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
        complete = fields.isEmpty();
    }

    /** It parses messages only until each column has been seen. */
    void observe(byte[] message) {
        try {
            if (!complete) {
                observe(JSON.readTree(message));
            }
        } catch (IOException damaged) {
            // The job names the message.
        }
    }

    private void observe(JsonNode node) {
        if (node.isArray()) {
            node.forEach(this::observe);
        } else if (node.isObject() && !complete) {
            observed = true;
            for (Map.Entry<String, JsonNode> property : node.properties()) {
                Optional<String> field = Names.match(property.getKey(), fields.keySet());
                if (field.isPresent() || seen.size() < MAX_OTHER_KEYS) {
                    seen.add(property.getKey());
                }
                field.map(fields::get).ifPresent(keys -> keys.observe(property.getValue()));
            }
            complete =
                    fields.entrySet().stream()
                            .allMatch(
                                    field ->
                                            field.getValue().complete
                                                    && Names.match(field.getKey(), seen)
                                                            .isPresent());
        }
    }

    /** The plan's columns as the messages spell them. It refuses one that no message has. */
    RowType schema(String topic) {
        for (String column : fields.keySet()) {
            checkArgument(
                    !observed || Names.match(column, seen).isPresent(),
                    "The plan's table has the column `%s`, but no message of %s has that key. They"
                            + " have %s.",
                    column,
                    topic,
                    seen);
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
                                                Names.match(name, seen)
                                                        .filter(key -> !fields.containsKey(key))
                                                        .orElse(name))
                                .toList(),
                        fields.values().stream()
                                .map(field -> field.respelled(field.type))
                                .toList());
    }
}

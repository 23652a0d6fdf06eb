package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;

/**
 * Handles field names in Substrait. A plan gives names as one flat list that covers the columns and
 * their nested fields in depth-first order.
 */
@Internal
public final class SubstraitNames {
    private SubstraitNames() {}

    /** Returns the names of all fields nested in a type, in depth-first order. */
    static Stream<String> nestedNames(LogicalType type) {
        return type instanceof RowType row
                ? row.getFields().stream()
                        .flatMap(
                                field ->
                                        Stream.concat(
                                                Stream.of(field.getName()),
                                                nestedNames(field.getType())))
                : type.getChildren().stream().flatMap(SubstraitNames::nestedNames);
    }

    static int countIn(LogicalType type) {
        return (int) nestedNames(type).count();
    }

    /** Returns the row type with its columns and nested fields renamed from a depth-first list. */
    static RowType withNames(RowType row, List<String> names) {
        if (names.size() != countIn(row)) {
            throw InvalidPlanException.of(
                    "There are %d names, %s, for %d columns and nested fields.",
                    names.size(), names, countIn(row));
        }
        return (RowType) withNames(row, names.iterator());
    }

    private static LogicalType withNames(LogicalType type, Iterator<String> names) {
        List<String> fieldNames = new ArrayList<>();
        List<LogicalType> parts = new ArrayList<>();
        for (LogicalType part : type.getChildren()) {
            if (type instanceof RowType) {
                String name = names.next();
                if (name.isBlank() || fieldNames.contains(name)) {
                    throw InvalidPlanException.of("The name `%s` is blank, or occurs twice.", name);
                }
                fieldNames.add(name);
            }
            parts.add(withNames(part, names));
        }
        return switch (type.getTypeRoot()) {
            case ROW -> Schemas.of(fieldNames, parts);
            case ARRAY -> new ArrayType(parts.get(0));
            case MAP -> new MapType(parts.get(0), parts.get(1));
            default -> type;
        };
    }

    /**
     * Finds a name: the exact match, or else the only one that differs just in case. Producers that
     * start from SQL write names in upper case.
     */
    public static Optional<String> match(String wanted, Collection<String> names) {
        List<String> matches =
                names.contains(wanted)
                        ? List.of(wanted)
                        : names.stream().filter(wanted::equalsIgnoreCase).toList();
        return matches.size() == 1 ? Optional.of(matches.get(0)) : Optional.empty();
    }

    /** Returns the name, with zeros appended until it is not among those taken. */
    static String uniqueName(String name, Collection<String> taken) {
        return taken.contains(name) ? uniqueName(name + "0", taken) : name;
    }
}

package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.udf.substrait.document.Refusal;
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
 * Substrait's lists of names, which go through the fields of a type depth first, and the match of
 * names.
 */
@Internal
public final class Names {
    private Names() {}

    static Stream<String> within(LogicalType type) {
        return type instanceof RowType row
                ? row.getFields().stream()
                        .flatMap(
                                field ->
                                        Stream.concat(
                                                Stream.of(field.getName()),
                                                within(field.getType())))
                : type.getChildren().stream().flatMap(Names::within);
    }

    static int countIn(LogicalType type) {
        return (int) within(type).count();
    }

    /** The same types with these names. */
    static RowType given(RowType row, List<String> names) {
        if (names.size() != countIn(row)) {
            throw Refusal.of(
                    "There are %d names, %s, for %d columns and nested fields.",
                    names.size(), names, countIn(row));
        }
        return (RowType) given(row, names.iterator());
    }

    private static LogicalType given(LogicalType type, Iterator<String> names) {
        List<String> own = new ArrayList<>();
        List<LogicalType> parts = new ArrayList<>();
        for (LogicalType part : type.getChildren()) {
            if (type instanceof RowType) {
                String name = names.next();
                if (name.isBlank() || own.contains(name)) {
                    throw Refusal.of("The name `%s` is blank, or stands twice.", name);
                }
                own.add(name);
            }
            parts.add(given(part, names));
        }
        return switch (type.getTypeRoot()) {
            case ROW -> Schemas.of(own, parts);
            case ARRAY -> new ArrayType(parts.get(0));
            case MAP -> new MapType(parts.get(0), parts.get(1));
            default -> type;
        };
    }

    /**
     * The same name; or else the only one that differs in case alone, since SQL's producers write
     * capitals.
     */
    public static Optional<String> match(String wanted, Collection<String> names) {
        List<String> alike =
                names.contains(wanted)
                        ? List.of(wanted)
                        : names.stream().filter(wanted::equalsIgnoreCase).toList();
        return alike.size() == 1 ? Optional.of(alike.get(0)) : Optional.empty();
    }

    /** The name, with zeros behind it if it is taken. */
    static String free(String name, Collection<String> taken) {
        return taken.contains(name) ? free(name + "0", taken) : name;
    }
}

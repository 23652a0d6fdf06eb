package io.flinkgpu.core.table;

import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.UnresolvedUserDefinedType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Parses, validates and builds the row types of tables. */
@Internal
public final class Schemas {
    private static final String SUPPORTED_TYPES =
            "The types are BOOLEAN, TINYINT, SMALLINT, INT, BIGINT, FLOAT, DOUBLE, DECIMAL, STRING,"
                    + " BYTES, DATE, TIME, TIMESTAMP, TIMESTAMP_LTZ, ROW, ARRAY and MAP.";

    /**
     * A cache of the schemas with many columns, by their column types. Creating a {@link RowType}
     * compares each field's name with every other, and each step of each batch creates one.
     */
    private static final Map<List<LogicalType>, RowType> WIDE_SCHEMAS = new ConcurrentHashMap<>();

    private static final int MIN_WIDE_COLUMNS = 32;
    private static final int MAX_CACHED_SCHEMAS = 256;

    private Schemas() {}

    /** Reads a column list as DDL spells it, such as {@code id BIGINT, tags ARRAY<STRING>}. */
    public static RowType parse(String columns) {
        return normalize(ColumnListParser.parse(columns));
    }

    /**
     * Reads a column list as {@link #parse} does, but keeps NOT NULL, which a format's schema
     * needs.
     */
    public static RowType parseAsDeclared(String columns) {
        return asDeclared(ColumnListParser.parse(columns));
    }

    /** Normalizes a type as {@link #normalize} does, but keeps NOT NULL. */
    public static RowType asDeclared(LogicalType type) {
        return (RowType) withNullability(normalize(type), type);
    }

    private static LogicalType withNullability(LogicalType normal, LogicalType declared) {
        List<LogicalType> parts = new ArrayList<>();
        for (LogicalType part : normal.getChildren()) {
            parts.add(
                    withNullability(
                            part,
                            (normal instanceof RowType
                                            ? LogicalTypeChecks.getFieldTypes(declared)
                                            : declared.getChildren())
                                    .get(parts.size())));
        }
        LogicalType type =
                switch (normal.getTypeRoot()) {
                    case ROW -> of(((RowType) normal).getFieldNames(), parts);
                    case ARRAY -> new ArrayType(parts.get(0));
                    case MAP -> new MapType(parts.get(0), parts.get(1));
                    default -> normal;
                };
        return type.copy(declared.isNullable());
    }

    /**
     * Returns the schema of a table with these columns. All types become nullable, and structured
     * types become ROWs.
     *
     * @throws ValidationException naming a column whose type is not supported
     */
    public static RowType normalize(LogicalType type) {
        if (normalize(type, "") instanceof RowType row) {
            return row;
        }
        throw new ValidationException("Expected a ROW of columns, but got " + type + ".");
    }

    private static LogicalType normalize(LogicalType type, String columnPath) {
        if (LogicalTypeChecks.isCompositeType(type) && !type.getChildren().isEmpty()) {
            List<String> names = LogicalTypeChecks.getFieldNames(type);
            List<LogicalType> types = new ArrayList<>();
            for (LogicalType field : LogicalTypeChecks.getFieldTypes(type)) {
                String name = names.get(types.size());
                types.add(normalize(field, columnPath.isEmpty() ? name : columnPath + "." + name));
            }
            return of(names, types);
        }
        if (type instanceof ArrayType array) {
            return new ArrayType(normalize(array.getElementType(), columnPath));
        }
        if (type instanceof MapType map) {
            return new MapType(
                    normalize(map.getKeyType(), columnPath),
                    normalize(map.getValueType(), columnPath));
        }
        if (type instanceof UnresolvedUserDefinedType) {
            throw new ValidationException(
                    String.format(
                            "Column `%s` has the unknown type %s. %s",
                            columnPath, type, SUPPORTED_TYPES));
        }
        if (Layout.find(type).isEmpty() || type instanceof RowType) {
            throw new ValidationException(
                    String.format(
                            "%s has type %s, which flink-gpu does not support. %s",
                            columnPath.isEmpty() ? "The stream" : "Column `" + columnPath + "`",
                            type,
                            SUPPORTED_TYPES));
        }
        return type.copy(true);
    }

    public static RowType of(List<String> names, List<LogicalType> types) {
        return RowType.of(types.toArray(LogicalType[]::new), names.toArray(String[]::new));
    }

    /** Returns a schema of these types, with generated column names. */
    public static RowType of(List<LogicalType> types) {
        if (types.size() < MIN_WIDE_COLUMNS) {
            return RowType.of(types.toArray(LogicalType[]::new));
        }
        if (WIDE_SCHEMAS.size() >= MAX_CACHED_SCHEMAS) {
            WIDE_SCHEMAS.clear();
        }
        return WIDE_SCHEMAS.computeIfAbsent(
                List.copyOf(types), key -> RowType.of(key.toArray(LogicalType[]::new)));
    }

    /** Returns the type at a path of field indexes through nested rows. */
    public static LogicalType typeAt(RowType schema, List<Integer> path) {
        LogicalType type = schema;
        for (int index : path) {
            type = ((RowType) type).getTypeAt(index);
        }
        return type;
    }

    /** Returns the schema of the columns or nested fields at these paths. */
    public static RowType select(RowType schema, List<List<Integer>> paths) {
        return of(paths.stream().map(path -> typeAt(schema, path)).toList());
    }
}

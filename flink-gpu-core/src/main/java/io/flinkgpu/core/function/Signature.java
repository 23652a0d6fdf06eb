package io.flinkgpu.core.function;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.TimeExprs;
import io.flinkgpu.core.table.Schemas;
import java.io.Serializable;
import java.util.List;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.VarBinaryType;
import org.apache.flink.table.types.logical.utils.LogicalTypeCasts;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/**
 * The types that a function declares. All are nullable, and text and bytes have no length. A wrong
 * call is a {@link ValidationException} that names the function.
 */
@Internal
public record Signature(String name, RowType inputs, LogicalType result) implements Serializable {
    /** From a column list and a type, as DDL spells them. */
    public static Signature ofValue(String name, String inputs, String result) {
        RowType results = parse(name, "result " + result);
        if (results.getFieldCount() > 1) {
            throw new ValidationException(
                    String.format(
                            "Function %s needs one type for its result, but declares: %s. Several"
                                    + " values are a ROW<...>.",
                            name, result));
        }
        return new Signature(name, parse(name, inputs), results.getTypeAt(0));
    }

    /** From two column lists. */
    public static Signature ofTable(String name, String inputs, String results) {
        return new Signature(name, parse(name, inputs), parse(name, results));
    }

    private static RowType parse(String name, String columns) {
        try {
            return (RowType) withoutLengths(Schemas.parse(columns));
        } catch (ValidationException e) {
            throw new ValidationException(
                    String.format("Function %s declares a bad type. %s", name, e.getMessage()), e);
        }
    }

    private static LogicalType withoutLengths(LogicalType type) {
        List<LogicalType> parts =
                type.getChildren().stream().map(Signature::withoutLengths).toList();
        return switch (type.getTypeRoot()) {
            case CHAR, VARCHAR -> Exprs.STRING;
            case BINARY, VARBINARY -> new VarBinaryType(VarBinaryType.MAX_LENGTH);
            case ARRAY -> new ArrayType(parts.get(0));
            case MAP -> new MapType(parts.get(0), parts.get(1));
            case ROW -> Schemas.of(((RowType) type).getFieldNames(), parts);
            default -> type;
        };
    }

    /** The arguments of a call, with numbers widened and timestamps cut as SQL does it. */
    public List<Expr> bind(List<Expr> arguments) {
        if (arguments.size() != inputs.getFieldCount()) {
            throw new ValidationException(
                    String.format(
                            "Function %s takes %d arguments, but got %d.",
                            this, inputs.getFieldCount(), arguments.size()));
        }
        return IntStream.range(0, arguments.size())
                .mapToObj(index -> bind(arguments.get(index), index))
                .toList();
    }

    private Expr bind(Expr argument, int index) {
        LogicalType given = argument.type();
        LogicalType wanted = inputs.getTypeAt(index);
        if (holds(wanted, given)) {
            return argument;
        } else if (given.is(LogicalTypeFamily.NUMERIC)
                && wanted.is(LogicalTypeFamily.NUMERIC)
                && LogicalTypeCasts.supportsImplicitCast(given, wanted)) {
            return Exprs.cast(argument, wanted);
        } else if (given.is(LogicalTypeFamily.TIMESTAMP) && wanted.is(given.getTypeRoot())) {
            return TimeExprs.truncated(argument, wanted);
        }
        throw new ValidationException(
                String.format(
                        "Function %s needs %s for `%s`, but %s is %s.",
                        this, wanted, inputs.getFieldNames().get(index), argument, given));
    }

    /** Whether each value of the other type is one of this type, with the same bytes. */
    private static boolean holds(LogicalType type, LogicalType other) {
        List<LogicalType> parts = type.getChildren();
        if (type.getTypeRoot() != withoutLengths(other).getTypeRoot()
                || parts.size() != other.getChildren().size()) {
            return false;
        } else if (type instanceof DecimalType decimal) {
            return decimal.getScale() == ((DecimalType) other).getScale()
                    && decimal.getPrecision() >= ((DecimalType) other).getPrecision();
        } else if (type.is(LogicalTypeFamily.TIMESTAMP)) {
            return LogicalTypeChecks.getPrecision(type) >= LogicalTypeChecks.getPrecision(other);
        }
        return IntStream.range(0, parts.size())
                .allMatch(part -> holds(parts.get(part), other.getChildren().get(part)));
    }

    /** Where the inputs of a table function are among these columns. */
    public List<Integer> find(List<String> columns) {
        for (String input : inputs.getFieldNames()) {
            if (!columns.contains(input)) {
                throw new ValidationException(
                        String.format(
                                "Function %s needs a column `%s`, but the columns are %s.",
                                this, input, columns));
            }
        }
        return inputs.getFieldNames().stream().map(columns::indexOf).toList();
    }

    /** The arguments of a table function, which are the columns with its inputs' names. */
    public List<Expr> bindByName(RowType table) {
        return bind(
                find(table.getFieldNames()).stream()
                        .map(index -> Exprs.column(table, index))
                        .toList());
    }

    @Override
    public String toString() {
        return inputs.getFields().stream()
                .map(input -> input.getName() + " " + input.getType())
                .collect(Collectors.joining(", ", name + "(", ")"));
    }
}

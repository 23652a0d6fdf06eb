package io.flinkgpu.udf.substrait;

import com.google.protobuf.Message;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.udf.substrait.document.ExtensionDeclarations;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import io.substrait.proto.NamedStruct;
import io.substrait.proto.Type;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.CharType;
import org.apache.flink.table.types.logical.DateType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.FloatType;
import org.apache.flink.table.types.logical.LocalZonedTimestampType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.SmallIntType;
import org.apache.flink.table.types.logical.TimeType;
import org.apache.flink.table.types.logical.TimestampType;
import org.apache.flink.table.types.logical.TinyIntType;
import org.apache.flink.table.types.logical.VarBinaryType;
import org.apache.flink.table.types.logical.VarCharType;

/** Translates Substrait's types into Flink's. All resulting types are nullable. */
final class SubstraitTypes {
    static final LogicalType BYTES = new VarBinaryType(VarBinaryType.MAX_LENGTH);
    static final LogicalType TIME = new TimeType(3);

    /** The fractional digits of Substrait's deprecated time types, which have no precision. */
    static final int MICROSECONDS = 6;

    private final ExtensionDeclarations declarations;

    SubstraitTypes(ExtensionDeclarations declarations) {
        this.declarations = declarations;
    }

    RowType schemaOf(NamedStruct schema) {
        List<LogicalType> columns = new ArrayList<>();
        for (Type type : schema.getStruct().getTypesList()) {
            int nameIndex = SubstraitNames.countIn(Schemas.of(columns));
            String name =
                    nameIndex < schema.getNamesCount()
                            ? " (`" + schema.getNames(nameIndex) + "`)"
                            : "";
            columns.add(
                    InvalidPlanException.at(
                            "struct.types[" + columns.size() + "]" + name, () -> of(type)));
        }
        if (columns.isEmpty()) {
            throw InvalidPlanException.of("The schema has no columns.");
        }
        return InvalidPlanException.at(
                "names",
                () -> SubstraitNames.withNames(Schemas.of(columns), schema.getNamesList()));
    }

    /**
     * Translates a type. Strings and binaries lose their length limit, and the fields of a struct
     * are named by position.
     */
    @SuppressWarnings("deprecation") // Producers still write these.
    LogicalType of(Type type) {
        checkVariation(type);
        return switch (type.getKindCase()) {
            case BOOL -> Exprs.BOOLEAN;
            case I8 -> new TinyIntType();
            case I16 -> new SmallIntType();
            case I32 -> Exprs.INT;
            case I64 -> Exprs.BIGINT;
            case FP32 -> new FloatType();
            case FP64 -> Exprs.DOUBLE;
            case DECIMAL ->
                    new DecimalType(type.getDecimal().getPrecision(), type.getDecimal().getScale());
            case STRING, VARCHAR, FIXED_CHAR -> Exprs.STRING;
            case BINARY, FIXED_BINARY -> BYTES;
            case DATE -> new DateType();
            case TIME, PRECISION_TIME -> TIME;
            case TIMESTAMP -> new TimestampType(MICROSECONDS);
            case TIMESTAMP_TZ -> new LocalZonedTimestampType(MICROSECONDS);
            case PRECISION_TIMESTAMP ->
                    new TimestampType(type.getPrecisionTimestamp().getPrecision());
            case PRECISION_TIMESTAMP_TZ ->
                    new LocalZonedTimestampType(type.getPrecisionTimestampTz().getPrecision());
            case STRUCT -> struct(type.getStruct().getTypesList().stream().map(this::of).toList());
            case LIST -> new ArrayType(of(type.getList().getType()));
            case MAP -> new MapType(of(type.getMap().getKey()), of(type.getMap().getValue()));
            case USER_DEFINED ->
                    throw unknown(declarations.type(type.getUserDefined().getTypeReference()));
            case KIND_NOT_SET -> throw InvalidPlanException.of("A type is missing.");
            default -> throw unknown(InvalidPlanException.nameOf(type.getKindCase()));
        };
    }

    /** Translates the target type of a cast, in which a string keeps its length limit. */
    LogicalType ofCast(Type type) {
        return switch (type.getKindCase()) {
            case VARCHAR -> new VarCharType(type.getVarchar().getLength());
            case FIXED_CHAR -> new CharType(type.getFixedChar().getLength());
            default -> of(type);
        };
    }

    static RowType struct(List<LogicalType> fields) {
        if (fields.isEmpty()) {
            throw unknown("struct without fields");
        }
        return Schemas.of(fields);
    }

    private static InvalidPlanException unknown(String type) {
        return InvalidPlanException.of("flink-gpu has no column of the type %s.", type);
    }

    private static void checkVariation(Type type) {
        for (Object kind : type.getAllFields().values()) {
            if (kind instanceof Message fields && !type.hasAlias()) {
                checkVariation(
                        type.getKindCase(),
                        (Integer)
                                fields.getField(
                                        fields.getDescriptorForType()
                                                .findFieldByName("type_variation_reference")));
            }
        }
    }

    /**
     * Rejects a type variation, except of a string, a binary or a list, where it only means another
     * memory layout. A variation of a number may mean that it is unsigned.
     */
    static void checkVariation(Enum<?> kind, int variation) {
        if (variation != 0 && !Set.of("STRING", "BINARY", "LIST").contains(kind.name())) {
            throw unknown(
                    InvalidPlanException.nameOf(kind)
                            + " in the variation "
                            + Integer.toUnsignedString(variation));
        }
    }
}

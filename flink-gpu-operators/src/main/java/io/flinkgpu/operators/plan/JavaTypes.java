package io.flinkgpu.operators.plan;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Field;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Proxy;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.SerializerConfigImpl;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.java.typeutils.TypeExtractionUtils;
import org.apache.flink.api.java.typeutils.TypeExtractor;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.extraction.ExtractionUtils;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.table.types.utils.ClassDataTypeConverter;
import org.apache.flink.table.types.utils.TypeInfoDataTypeConverter;

/** Matches the classes of a DataStream's elements with the types of columns. */
@Internal
public final class JavaTypes {
    private JavaTypes() {}

    /** The row type of a stream's elements, as the Table API's {@code fromDataStream} finds it. */
    public static DataType of(TypeInformation<?> elements) {
        // The converter asks its factory only about classes that Flink would hand to Kryo.
        DataTypeFactory factory =
                (DataTypeFactory)
                        Proxy.newProxyInstance(
                                DataTypeFactory.class.getClassLoader(),
                                new Class<?>[] {DataTypeFactory.class},
                                (proxy, method, arguments) ->
                                        ofGeneric((TypeInformation<?>) arguments[0]));
        DataType type = TypeInfoDataTypeConverter.toDataType(factory, elements);
        if (!LogicalTypeChecks.isCompositeType(type.getLogicalType())) {
            throw new ValidationException(
                    String.format(
                            "Cannot tell the columns of a stream of %s. Give it a row or POJO type"
                                    + " with returns(...), or pass a DataType.",
                            elements));
        }
        return type;
    }

    private static <T> DataType ofGeneric(TypeInformation<T> type) {
        return ClassDataTypeConverter.extractDataType(type.getTypeClass())
                .orElseGet(
                        () ->
                                DataTypes.RAW(
                                        type.getTypeClass(),
                                        type.createSerializer(new SerializerConfigImpl())));
    }

    /** The names of a POJO's fields. */
    public static List<String> fieldsOf(Class<?> pojo) {
        return fields(pojo).stream().map(Field::getName).toList();
    }

    /** The type that reads each of a row's fields into the POJO's field of that name. */
    public static DataType forPojo(RowType row, Class<?> pojo) {
        return bridge(row, pojo, pojo.getSimpleName());
    }

    private static DataType bridge(LogicalType type, Type target, String place) {
        Class<?> raw = TypeExtractionUtils.getRawClass(target);
        Type[] arguments =
                target instanceof ParameterizedType generic
                        ? generic.getActualTypeArguments()
                        : new Type[0];
        if (type instanceof RowType row && !type.supportsOutputConversion(raw)) {
            return structured(row, raw, place);
        } else if (type instanceof ArrayType array && raw.isArray()) {
            return DataTypes.ARRAY(bridge(array.getElementType(), raw.getComponentType(), place))
                    .bridgedTo(raw);
        } else if (type instanceof ArrayType array && raw == List.class && arguments.length == 1) {
            return DataTypes.ARRAY(bridge(array.getElementType(), arguments[0], place))
                    .bridgedTo(raw);
        } else if (type instanceof MapType map && raw == Map.class && arguments.length == 2) {
            return DataTypes.MAP(
                    bridge(map.getKeyType(), arguments[0], place),
                    bridge(map.getValueType(), arguments[1], place));
        }
        LogicalType held = type.copy(!raw.isPrimitive());
        if (!held.supportsOutputConversion(raw)) {
            throw new ValidationException(
                    String.format(
                            "%s is a %s, which cannot hold %s. Make it a %s.",
                            place,
                            target.getTypeName(),
                            type,
                            type.getDefaultConversion().getName()));
        }
        return DataTypes.of(held).bridgedTo(raw);
    }

    private static DataType structured(RowType row, Class<?> pojo, String place) {
        Map<String, Field> fields = new HashMap<>();
        fields(pojo).forEach(field -> fields.put(field.getName(), field));
        // Flink fills a constructor by position, and only otherwise goes by name.
        boolean byPosition =
                Arrays.stream(pojo.getConstructors())
                        .anyMatch(each -> each.getParameterCount() == fields.size());
        if (byPosition
                ? !fieldsOf(pojo).equals(row.getFieldNames())
                : !fields.keySet().equals(Set.copyOf(row.getFieldNames()))) {
            throw new ValidationException(
                    String.format(
                            "%s has the fields %s, but its row has %s.",
                            place, fieldsOf(pojo), row.getFieldNames()));
        }
        return DataTypes.STRUCTURED(
                pojo,
                row.getFields().stream()
                        .map(
                                field ->
                                        DataTypes.FIELD(
                                                field.getName(),
                                                bridge(
                                                        field.getType(),
                                                        requireNonNull(fields.get(field.getName()))
                                                                .getGenericType(),
                                                        place + "." + field.getName())))
                        .toArray(DataTypes.Field[]::new));
    }

    /** In the order of the constructor that takes them all, if there is one. */
    private static List<Field> fields(Class<?> pojo) {
        ExtractionUtils.validateStructuredClass(pojo);
        List<Field> fields = new ArrayList<>(TypeExtractor.getAllDeclaredFields(pojo, false));
        ExtractionUtils.AssigningConstructor constructor =
                ExtractionUtils.extractAssigningConstructor(pojo, fields);
        if (constructor != null) {
            fields.sort(
                    Comparator.comparing(
                            field -> constructor.parameterNames.indexOf(field.getName())));
        }
        return fields;
    }
}

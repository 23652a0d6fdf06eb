package io.flinkgpu.operators.runtime;

import static java.util.Objects.requireNonNull;

import java.lang.reflect.Array;
import java.lang.reflect.Constructor;
import java.lang.reflect.Field;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.Iterator;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.java.tuple.Tuple;
import org.apache.flink.api.java.typeutils.TypeExtractionUtils;
import org.apache.flink.api.java.typeutils.TypeExtractor;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.ArrayData;
import org.apache.flink.table.data.MapData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.extraction.ExtractionUtils;
import org.apache.flink.table.types.logical.ArrayType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.MapType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.utils.DataTypeUtils;
import org.apache.flink.types.Row;
import org.jspecify.annotations.Nullable;

/**
 * Converts values from Flink's internal format to objects of a user's classes. Fields are matched
 * to columns by name. Flink's own converter fills a constructor by position, which can swap fields.
 */
@Internal
public final class ObjectReaders {
    private static final List<Class<?>> INTEGERS =
            List.of(Byte.class, Short.class, Integer.class, Long.class);
    private static final Map<Class<?>, Function<Number, Object>> WIDEN =
            Map.of(
                    Short.class,
                    Number::shortValue,
                    Integer.class,
                    Number::intValue,
                    Long.class,
                    Number::longValue,
                    Double.class,
                    Number::doubleValue);

    /** Converts one value from Flink's internal format. */
    public interface Reader {
        @Nullable Object read(@Nullable Object value) throws ReflectiveOperationException;
    }

    private interface ValueReader {
        Object read(Object value) throws ReflectiveOperationException;
    }

    private ObjectReaders() {}

    /**
     * Returns a reader that converts a row to a {@link Row}, a {@link RowData}, a POJO or a record.
     *
     * @throws ValidationException if a field has no column, or cannot hold its column's type
     */
    public static Reader of(RowType row, Class<?> target) {
        return reader(row, target, target.getSimpleName());
    }

    /**
     * Returns the fields of a POJO or a record.
     *
     * @param place names where the class is used, for the error message
     * @throws ValidationException if the class is neither a record nor a POJO with a constructor
     *     without parameters
     */
    public static List<Field> fieldsOf(Class<?> pojo, String place) {
        if (pojo.isRecord()) {
            return Arrays.stream(pojo.getRecordComponents())
                    .map(component -> TypeExtractor.getDeclaredField(pojo, component.getName()))
                    .toList();
        }
        boolean hasDefaultConstructor =
                Arrays.stream(pojo.getDeclaredConstructors())
                        .anyMatch(constructor -> constructor.getParameterCount() == 0);
        if (!hasDefaultConstructor
                || pojo.getName().startsWith("java.")
                || Tuple.class.isAssignableFrom(pojo)) {
            throw new ValidationException(
                    String.format(
                            "%s is a %s, but a row needs a Row, a record, or a POJO with a"
                                    + " constructor that takes nothing.",
                            place, pojo.getName()));
        }
        return TypeExtractor.getAllDeclaredFields(pojo, false);
    }

    private static Reader reader(LogicalType type, Type target, String place) {
        Class<?> raw = TypeExtractionUtils.getRawClass(target);
        ValueReader reader =
                valueReader(
                        type,
                        target,
                        raw.isPrimitive() ? ExtractionUtils.primitiveToWrapper(raw) : raw,
                        place);
        return value -> {
            if (value == null && raw.isPrimitive()) {
                throw new IllegalArgumentException(
                        String.format(
                                "%s is a primitive %s, but its column is NULL. Use a boxed type, or"
                                        + " filter such rows out.",
                                place, raw));
            }
            return value == null ? null : reader.read(value);
        };
    }

    private static ValueReader valueReader(
            LogicalType type, Type target, Class<?> boxed, String place) {
        Type[] arguments =
                target instanceof ParameterizedType generic
                        ? generic.getActualTypeArguments()
                        : new Type[0];
        if (type instanceof RowType row && !type.supportsOutputConversion(boxed)) {
            return pojo(row, boxed, place);
        } else if (type instanceof ArrayType array && boxed.isArray()) {
            return array(
                    elements(array.getElementType(), boxed.getComponentType(), place),
                    boxed.getComponentType());
        } else if (type instanceof ArrayType array
                && arguments.length == 1
                && (boxed.isAssignableFrom(ArrayList.class) || boxed == Set.class)) {
            Elements elements = elements(array.getElementType(), arguments[0], place);
            return value ->
                    boxed == Set.class
                            ? new LinkedHashSet<>(elements.read((ArrayData) value))
                            : elements.read((ArrayData) value);
        } else if (type instanceof MapType map
                && arguments.length == 2
                && boxed.isAssignableFrom(HashMap.class)) {
            return map(
                    elements(map.getKeyType(), arguments[0], place),
                    elements(map.getValueType(), arguments[1], place));
        }
        return scalar(type, boxed, place);
    }

    private static ValueReader scalar(LogicalType type, Class<?> boxed, String place) {
        Class<?> defaultClass = type.getDefaultConversion();
        if (boxed.isEnum() && defaultClass == String.class) {
            return value ->
                    Arrays.stream(boxed.getEnumConstants())
                            .filter(
                                    constant ->
                                            ((Enum<?>) constant).name().equals(value.toString()))
                            .findAny()
                            .orElseThrow(
                                    () ->
                                            new IllegalArgumentException(
                                                    String.format(
                                                            "%s is a %s, which has no constant"
                                                                    + " '%s'.",
                                                            place, boxed.getName(), value)));
        } else if ((INTEGERS.contains(defaultClass)
                        && INTEGERS.indexOf(boxed) > INTEGERS.indexOf(defaultClass))
                || (defaultClass == Float.class && boxed == Double.class)) {
            Function<Number, Object> widen = requireNonNull(WIDEN.get(boxed));
            return value -> widen.apply((Number) value);
        } else if (!type.supportsOutputConversion(boxed)) {
            throw new ValidationException(
                    String.format(
                            "%s is a %s, which cannot hold %s. Make it a %s.",
                            place, boxed.getTypeName(), type, defaultClass.getTypeName()));
        }
        DataType bridged =
                RowData.class == boxed
                        ? DataTypeUtils.toInternalDataType(type)
                        : DataTypes.of(type).bridgedTo(boxed);
        DataStructureConverter<Object, Object> converter =
                DataStructureConverters.getConverter(bridged);
        converter.open(ObjectReaders.class.getClassLoader());
        return converter::toExternal;
    }

    private static ValueReader pojo(RowType row, Class<?> pojo, String place) {
        List<Field> fields = fieldsOf(pojo, place);
        List<Reader> readers =
                fields.stream()
                        .map(field -> field(row, field, place + "." + field.getName()))
                        .toList();
        Constructor<?> constructor;
        try {
            constructor =
                    pojo.getDeclaredConstructor(
                            pojo.isRecord()
                                    ? fields.stream().map(Field::getType).toArray(Class<?>[]::new)
                                    : new Class<?>[0]);
        } catch (NoSuchMethodException e) {
            throw new IllegalStateException(e);
        }
        constructor.setAccessible(true);
        fields.forEach(field -> field.setAccessible(true));
        return value -> {
            @Nullable Object[] values = new Object[fields.size()];
            for (int field = 0; field < values.length; field++) {
                values[field] = readers.get(field).read(value);
            }
            if (pojo.isRecord()) {
                return constructor.newInstance(values);
            }
            Object object = constructor.newInstance();
            for (int field = 0; field < values.length; field++) {
                fields.get(field).set(object, values[field]);
            }
            return object;
        };
    }

    /** Returns a reader that takes a whole row, and converts the column named like the field. */
    private static Reader field(RowType row, Field field, String place) {
        int column = row.getFieldIndex(field.getName());
        if (column < 0) {
            throw new ValidationException(
                    String.format(
                            "There is no column `%s` for %s. The columns are %s.",
                            field.getName(), place, row.getFieldNames()));
        }
        RowData.FieldGetter getter = RowData.createFieldGetter(row.getTypeAt(column), column);
        Reader reader = reader(row.getTypeAt(column), field.getGenericType(), place);
        return value -> reader.read(getter.getFieldOrNull((RowData) value));
    }

    private record Elements(ArrayData.ElementGetter getter, Reader reader) {
        List<@Nullable Object> read(ArrayData array) throws ReflectiveOperationException {
            List<@Nullable Object> elements = new ArrayList<>(array.size());
            for (int index = 0; index < array.size(); index++) {
                elements.add(reader.read(getter.getElementOrNull(array, index)));
            }
            return elements;
        }
    }

    private static Elements elements(LogicalType type, Type target, String place) {
        return new Elements(
                ArrayData.createElementGetter(type),
                reader(type, target, "An element of " + place));
    }

    private static ValueReader array(Elements elements, Class<?> component) {
        return value -> {
            List<@Nullable Object> list = elements.read((ArrayData) value);
            Object array = Array.newInstance(component, list.size());
            IntStream.range(0, list.size())
                    .forEach(index -> Array.set(array, index, list.get(index)));
            return array;
        };
    }

    private static ValueReader map(Elements keys, Elements values) {
        return value -> {
            Iterator<@Nullable Object> next =
                    values.read(((MapData) value).valueArray()).iterator();
            Map<@Nullable Object, @Nullable Object> entries = new HashMap<>();
            keys.read(((MapData) value).keyArray()).forEach(key -> entries.put(key, next.next()));
            return entries;
        };
    }
}

package io.flinkgpu.operators.plan;

import static org.apache.flink.util.Preconditions.checkArgument;

import java.lang.reflect.Proxy;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.SerializerConfigImpl;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;
import org.apache.flink.table.types.utils.ClassDataTypeConverter;
import org.apache.flink.table.types.utils.TypeInfoDataTypeConverter;

/** Derives column types from the type information of a DataStream. */
@Internal
public final class JavaTypes {
    private JavaTypes() {}

    /**
     * Returns the row type of a stream's elements, as the Table API's {@code fromDataStream}
     * derives it.
     *
     * @throws ValidationException if the elements are not of a composite type
     */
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
        checkArgument(
                type.getTypeClass() != Character.class,
                "A char cannot be a column. Make the field a String.");
        return ClassDataTypeConverter.extractDataType(type.getTypeClass())
                .orElseGet(
                        () ->
                                DataTypes.RAW(
                                        type.getTypeClass(),
                                        type.createSerializer(new SerializerConfigImpl())));
    }
}

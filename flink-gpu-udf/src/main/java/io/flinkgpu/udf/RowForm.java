package io.flinkgpu.udf;

import io.flinkgpu.core.function.RowFunction;
import io.flinkgpu.core.function.Signature;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.jspecify.annotations.Nullable;

/**
 * The row form of a {@link CudfScalarFunction}: its {@code eval} method, which computes one row on
 * the host.
 *
 * @param arguments the declared input types, bridged to the classes of the method's parameters
 * @param result the declared result type, bridged to the method's return class
 */
record RowForm(Method method, List<DataType> arguments, DataType result) {
    /**
     * Returns the row form of a function's class, or empty if it declares none.
     *
     * @throws ValidationException if there are several {@code eval} methods, or one that does not
     *     match the signature
     */
    static Optional<RowForm> of(Class<?> function, Signature signature) {
        List<Method> methods =
                Arrays.stream(function.getMethods())
                        .filter(
                                method ->
                                        method.getName().equals("eval")
                                                && !method.isBridge()
                                                && method.getDeclaringClass()
                                                        != CudfScalarFunction.class)
                        .toList();
        if (methods.isEmpty()) {
            return Optional.empty();
        }
        Method method = methods.get(0);
        List<LogicalType> types = signature.inputs().getChildren();
        if (methods.size() > 1 || method.getParameterCount() != types.size()) {
            throw new ValidationException(
                    String.format(
                            "Function %s may have one eval method, with %d parameters, but has %s.",
                            signature, types.size(), methods));
        }
        return Optional.of(
                new RowForm(
                        method,
                        IntStream.range(0, types.size())
                                .mapToObj(
                                        index ->
                                                bridged(
                                                        signature,
                                                        types.get(index),
                                                        method.getParameterTypes()[index]))
                                .toList(),
                        bridged(signature, signature.result(), method.getReturnType())));
    }

    private static DataType bridged(Signature signature, LogicalType type, Class<?> javaClass) {
        if (javaClass.isPrimitive() || !type.supportsOutputConversion(javaClass)) {
            throw new ValidationException(
                    String.format(
                            "The eval method of function %s uses %s for the nullable type %s."
                                    + " Use %s.",
                            signature,
                            javaClass.getTypeName(),
                            type,
                            type.getDefaultConversion().getTypeName()));
        }
        return DataTypes.of(type).bridgedTo(javaClass);
    }

    /** Returns a function that calls the {@code eval} method for each row of a table. */
    RowFunction boundTo(Object function, ClassLoader loader) {
        method.setAccessible(true);
        List<DataStructureConverter<Object, Object>> converters =
                Stream.concat(arguments.stream(), Stream.of(result))
                        .map(DataStructureConverters::getConverter)
                        .toList();
        converters.forEach(converter -> converter.open(loader));
        return new RowFunction(result.getLogicalType()) {
            @Override
            protected @Nullable Object apply(GenericRowData row) throws Exception {
                Object[] values = new Object[row.getArity()];
                Arrays.setAll(
                        values,
                        index -> converters.get(index).toExternalOrNull(row.getField(index)));
                try {
                    return converters
                            .get(values.length)
                            .toInternalOrNull(method.invoke(function, values));
                } catch (InvocationTargetException e) {
                    throw e.getCause() instanceof Exception cause ? cause : e;
                }
            }
        };
    }
}

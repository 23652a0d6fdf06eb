package io.flinkgpu.udf;

import io.flinkgpu.core.api.Expressions;
import io.flinkgpu.core.api.GpuScalarFunction;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.function.Signature;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.udf.arrow.ArrowCalls;
import io.flinkgpu.udf.table.Inferences;
import java.util.List;
import org.apache.arrow.vector.FieldVector;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.table.types.inference.TypeInference;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.function.FunctionUtils;
import org.apache.flink.util.function.FunctionWithException;
import org.jspecify.annotations.Nullable;

/**
 * A scalar function over Arrow's Java vectors, which runs on the host with either engine and in
 * stock operators. Register it as any of Flink's, or give it to {@link Expressions#call}.
 */
@PublicEvolving
public abstract class ArrowScalarFunction extends ScalarFunction implements GpuScalarFunction {
    private static final long serialVersionUID = 1L;

    private final Signature signature;

    /** Declares the types, as {@link CudfScalarFunction} does. */
    protected ArrowScalarFunction(String inputs, String result) {
        JavaFunction.requirePlainArrow(this);
        signature = Signature.ofValue(JavaFunction.nameOf(this), inputs, result);
    }

    /**
     * Sets a value for each row; a row that gets none is NULL. There is at least one row, and any
     * argument may be NULL. The vectors are valid until this returns, and the caller closes them.
     *
     * @param arguments a vector for each input, under its name
     * @param result empty, with room for a value of fixed width in each row
     */
    public abstract void evaluate(VectorSchemaRoot arguments, FieldVector result) throws Exception;

    private HostTable call(GpuTable arguments) throws Exception {
        return ArrowCalls.call(
                arguments,
                signature.inputs(),
                RowType.of(signature.result()),
                (input, output) -> {
                    FieldVector result = output.getVector(0);
                    result.setInitialCapacity(input.getRowCount());
                    result.allocateNew();
                    evaluate(input, result);
                    // A function that has counted its values is held to that.
                    boolean counted =
                            result.getValueCount() > input.getRowCount()
                                    || (result.getValueCount() > 0
                                            && !Layout.of(signature.result()).isNested());
                    output.setRowCount(counted ? result.getValueCount() : input.getRowCount());
                });
    }

    /**
     * For stock operators, which give it one row. Flink's code for a watermark takes no checked
     * exception.
     */
    @Internal
    public final @Nullable Object eval(@Nullable Object... arguments) {
        HostTable row = HostTable.of(signature.inputs(), List.of(GenericRowData.of(arguments)));
        return FunctionUtils.uncheckedFunction(this::call).apply(row).column(0).get(0);
    }

    @Override
    public final TypeInference getTypeInference(DataTypeFactory types) {
        return Inferences.of(signature).build();
    }

    @Internal
    @Override
    public final DeclaredFunction overBatches() {
        return new JavaFunction(this, signature, "Java, over Arrow vectors on the host") {
            @Override
            FunctionWithException<GpuTable, GpuTable, Exception> on(
                    Engine engine, ClassLoader loader) {
                return ArrowScalarFunction.this::call;
            }
        };
    }
}

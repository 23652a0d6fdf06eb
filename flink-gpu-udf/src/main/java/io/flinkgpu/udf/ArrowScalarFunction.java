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
import io.flinkgpu.udf.table.TypeInferences;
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
 * stock operators. Register it like any Flink function, or pass it to {@link Expressions#call}.
 */
@PublicEvolving
public abstract class ArrowScalarFunction extends ScalarFunction implements GpuScalarFunction {
    private static final long serialVersionUID = 1L;

    private final Signature signature;

    /**
     * Declares the function's types.
     *
     * @param inputs the arguments, written as the columns of a CREATE TABLE, such as {@code lat
     *     DOUBLE, lon DOUBLE}
     * @param result a SQL type, such as {@code DOUBLE}
     */
    protected ArrowScalarFunction(String inputs, String result) {
        JavaFunctionAdapter.requireUnrelocatedArrow(this);
        signature = Signature.ofValue(JavaFunctionAdapter.nameOf(this), inputs, result);
    }

    /**
     * Sets a result for each row of a batch; a row whose result is not set is NULL. There is at
     * least one row, and any argument may be NULL. The vectors are valid until this method returns,
     * and the caller closes them.
     *
     * @param arguments one vector for each declared input, named like that input
     * @param result an empty vector. For a fixed-width type it has capacity for all rows.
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
                    // If the function has set the vector's value count, keep that count, so that a
                    // wrong one is reported.
                    boolean setsValueCount =
                            result.getValueCount() > input.getRowCount()
                                    || (result.getValueCount() > 0
                                            && !Layout.of(signature.result()).isNested());
                    output.setRowCount(
                            setsValueCount ? result.getValueCount() : input.getRowCount());
                });
    }

    /**
     * Evaluates a single row, for stock operators. It declares no checked exception, because the
     * code that Flink generates for a watermark expression cannot handle one.
     */
    @Internal
    public final @Nullable Object eval(@Nullable Object... arguments) {
        HostTable row = HostTable.of(signature.inputs(), List.of(GenericRowData.of(arguments)));
        return FunctionUtils.uncheckedFunction(this::call).apply(row).column(0).get(0);
    }

    @Override
    public final TypeInference getTypeInference(DataTypeFactory types) {
        return TypeInferences.of(signature).build();
    }

    @Internal
    @Override
    public final DeclaredFunction overBatches() {
        return new JavaFunctionAdapter(this, signature, "Java, over Arrow vectors on the host") {
            @Override
            FunctionWithException<GpuTable, GpuTable, Exception> bodyFor(
                    Engine engine, ClassLoader loader) {
                return ArrowScalarFunction.this::call;
            }
        };
    }
}

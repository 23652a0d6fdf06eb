package io.flinkgpu.udf;

import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.Table;
import io.flinkgpu.core.api.Expressions;
import io.flinkgpu.core.api.GpuScalarFunction;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.cudf.CudfCalls;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.function.Signature;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.udf.table.TypeInferences;
import java.util.Arrays;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.functions.ScalarFunction;
import org.apache.flink.table.types.inference.TypeInference;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.function.FunctionWithException;
import org.jspecify.annotations.Nullable;

/**
 * A scalar function over cuDF's columns, which never leave the GPU. Register it like any Flink
 * function, or pass it to {@link Expressions#call}.
 *
 * <p>A subclass may add a row form: one public method {@code eval}, with a parameter for each input
 * and with Flink's classes for the types, such as {@code Double} or {@code Float[]}. Stock
 * operators and the cpu engine call the row form, once for each row.
 */
@PublicEvolving
public abstract class CudfScalarFunction extends ScalarFunction implements GpuScalarFunction {
    private static final long serialVersionUID = 1L;
    private static final String ROW_FORM = "row form (eval)";

    private final Signature signature;

    /**
     * Declares the function's types.
     *
     * @param inputs the arguments, written as the columns of a CREATE TABLE, such as {@code lat
     *     DOUBLE, lon DOUBLE}
     * @param result a SQL type, such as {@code DOUBLE}
     */
    protected CudfScalarFunction(String inputs, String result) {
        signature = Signature.ofValue(JavaFunctionAdapter.nameOf(this), inputs, result);
    }

    /**
     * Computes a result for each row of a batch. There is at least one row, and any argument may be
     * NULL.
     *
     * @param arguments one column for each declared input. They are borrowed: do not close them.
     * @return a column that the caller closes. To return an argument itself, return its {@code
     *     incRefCount()}.
     */
    public abstract ColumnVector evaluate(ColumnVector... arguments) throws Exception;

    /** Always fails. A stock operator calls this method if the subclass has no row form. */
    @Internal
    @SuppressWarnings("DoNotCallSuggester")
    public final Object eval(Object... arguments) {
        throw JavaFunctionAdapter.needsGpu(signature, ROW_FORM);
    }

    @Override
    public final TypeInference getTypeInference(DataTypeFactory types) {
        return RowForm.of(getClass(), signature)
                .map(form -> TypeInferences.of(signature, form.arguments(), form.result()))
                .orElseGet(() -> TypeInferences.of(signature))
                .build();
    }

    @Override
    public boolean supportsConstantFolding() {
        return RowForm.of(getClass(), signature).isPresent();
    }

    @Internal
    @Override
    public final DeclaredFunction overBatches() {
        // Validates the row form on every engine, including cudf, which does not call it.
        var unused = RowForm.of(getClass(), signature);
        return new JavaFunctionAdapter(this, signature, "Java, over cuDF columns on the device") {
            @Override
            FunctionWithException<GpuTable, GpuTable, Exception> bodyFor(
                    Engine engine, ClassLoader loader) {
                if (isCudf(engine)) {
                    return arguments ->
                            CudfCalls.call(
                                    engine,
                                    arguments,
                                    signature.inputs(),
                                    RowType.of(signature.result()),
                                    CudfScalarFunction.this::evaluateTable);
                }
                CudfScalarFunction function = CudfScalarFunction.this;
                return RowForm.of(function.getClass(), signature)
                                .orElseThrow(() -> needsGpu(signature, ROW_FORM))
                                .boundTo(function, loader)
                        ::applyToRows;
            }
        };
    }

    private @Nullable Table evaluateTable(Table arguments) throws Exception {
        ColumnVector[] columns = new ColumnVector[arguments.getNumberOfColumns()];
        Arrays.setAll(columns, arguments::getColumn);
        try (ColumnVector result = evaluate(columns)) {
            return result == null ? null : new Table(result);
        }
    }
}

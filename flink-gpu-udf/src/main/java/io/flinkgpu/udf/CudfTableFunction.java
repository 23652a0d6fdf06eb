package io.flinkgpu.udf;

import ai.rapids.cudf.Table;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.cudf.CudfCalls;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.table.GpuTable;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.function.FunctionWithException;

/**
 * A function that turns each batch into a table of any number of rows, over cuDF's tables, which
 * never leave the GPU. A subclass may also override {@link #apply(VectorSchemaRoot,
 * VectorSchemaRoot)}, which the cpu engine and stock operators call.
 */
@PublicEvolving
public abstract class CudfTableFunction extends ArrowTableFunction {
    private static final long serialVersionUID = 1L;

    /** Declares the input and result columns, as {@link ArrowTableFunction} does. */
    protected CudfTableFunction(String inputs, String results) {
        super(inputs, results);
    }

    /**
     * Processes one batch, which has at least one row. The result may have any number of rows.
     *
     * @param input borrowed: do not close it
     * @return the input itself, or a table that the caller closes
     */
    public abstract Table apply(Table input) throws Exception;

    @Override
    public void apply(VectorSchemaRoot input, VectorSchemaRoot output) throws Exception {
        throw JavaFunctionAdapter.needsGpu(signature, "apply over Arrow vectors");
    }

    @Internal
    @Override
    public final DeclaredFunction overBatches() {
        return new JavaFunctionAdapter(this, signature, "Java, over cuDF tables on the device") {
            @Override
            FunctionWithException<GpuTable, GpuTable, Exception> bodyFor(
                    Engine engine, ClassLoader loader) {
                return isCudf(engine)
                        ? arguments ->
                                CudfCalls.call(
                                        engine,
                                        arguments,
                                        signature.inputs(),
                                        (RowType) signature.result(),
                                        CudfTableFunction.this::apply)
                        : CudfTableFunction.this::callFromStock;
            }
        };
    }
}

package io.flinkgpu.udf;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.function.Signature;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.udf.arrow.ArrowCalls;
import io.flinkgpu.udf.table.DeclaredTableFunction;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.util.function.FunctionWithException;

/**
 * A function that turns each batch into a table of any number of rows, over Arrow's Java vectors.
 * It runs on the host with either engine. Pass it to {@link GpuStream#map}; or register it, and
 * call it in SQL as {@code FROM f(TABLE t)}.
 */
@PublicEvolving
public abstract class ArrowTableFunction extends DeclaredTableFunction {
    private static final long serialVersionUID = 1L;

    final Signature signature;

    /**
     * Declares the input and result columns, each written as the columns of a CREATE TABLE.
     *
     * @param inputs the columns that the function reads from its stream or table, matched by name
     * @param results the columns that the function produces
     */
    protected ArrowTableFunction(String inputs, String results) {
        if (!(this instanceof CudfTableFunction)) {
            JavaFunctionAdapter.requireUnrelocatedArrow(this);
        }
        signature = Signature.ofTable(JavaFunctionAdapter.nameOf(this), inputs, results);
    }

    /**
     * Processes one batch. An implementation fills the empty output with any number of rows, and
     * then calls the output's {@code setRowCount}. The input has at least one row. The vectors are
     * valid until this method returns, and the caller closes them.
     */
    public abstract void apply(VectorSchemaRoot input, VectorSchemaRoot output) throws Exception;

    @Internal
    @Override
    protected final HostTable callFromStock(GpuTable arguments) throws Exception {
        return ArrowCalls.call(
                arguments, signature.inputs(), (RowType) signature.result(), this::apply);
    }

    @Internal
    @Override
    public DeclaredFunction overBatches() {
        return new JavaFunctionAdapter(this, signature, "Java, over Arrow vectors on the host") {
            @Override
            FunctionWithException<GpuTable, GpuTable, Exception> bodyFor(
                    Engine engine, ClassLoader loader) {
                return ArrowTableFunction.this::callFromStock;
            }
        };
    }
}

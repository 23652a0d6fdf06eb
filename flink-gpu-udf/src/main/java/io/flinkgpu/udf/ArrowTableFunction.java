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
 * Makes a table of each batch, over Arrow's Java vectors. It runs on the host with either engine.
 * Give it to {@link GpuStream#map}; or register it, and call it in SQL as {@code FROM f(TABLE t)}.
 */
@PublicEvolving
public abstract class ArrowTableFunction extends DeclaredTableFunction {
    private static final long serialVersionUID = 1L;

    final Signature signature;

    /**
     * Declares the columns, as a CREATE TABLE does.
     *
     * @param inputs those that it takes from its stream or table, by name
     */
    protected ArrowTableFunction(String inputs, String results) {
        if (!(this instanceof CudfTableFunction)) {
            JavaFunction.requirePlainArrow(this);
        }
        signature = Signature.ofTable(JavaFunction.nameOf(this), inputs, results);
    }

    /**
     * Fills the empty output with any number of rows, and then calls its {@code setRowCount}. The
     * input has at least one row. The vectors are valid until this returns, and the caller closes
     * them.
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
        return new JavaFunction(this, signature, "Java, over Arrow vectors on the host") {
            @Override
            FunctionWithException<GpuTable, GpuTable, Exception> on(
                    Engine engine, ClassLoader loader) {
                return ArrowTableFunction.this::callFromStock;
            }
        };
    }
}

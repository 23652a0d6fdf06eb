package io.flinkgpu.udf;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.function.FunctionException;
import io.flinkgpu.core.function.PendingResult;
import io.flinkgpu.core.function.Signature;
import io.flinkgpu.core.runtime.TaskRuntime;
import io.flinkgpu.core.table.GpuTable;
import org.apache.arrow.vector.VectorSchemaRoot;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.UserDefinedFunction;
import org.apache.flink.util.function.FunctionWithException;
import org.jspecify.annotations.Nullable;

/**
 * Adapts a user's Java function over cuDF or Arrow columns to {@link DeclaredFunction}, the
 * interface that GPU operators call. Calls are synchronous, on the task's thread. Two adapters are
 * equal if they wrap the same object.
 */
abstract class JavaFunctionAdapter implements DeclaredFunction {
    private static final long serialVersionUID = 1L;

    private final UserDefinedFunction function;
    private final Signature signature;
    private final String description;

    JavaFunctionAdapter(UserDefinedFunction function, Signature signature, String description) {
        this.function = function;
        this.signature = signature;
        this.description = description;
    }

    /** Returns the code that computes a batch's results from its arguments on the given engine. */
    abstract FunctionWithException<GpuTable, GpuTable, Exception> bodyFor(
            Engine engine, ClassLoader loader);

    static String nameOf(UserDefinedFunction function) {
        Class<?> type = function.getClass();
        return type.isAnonymousClass() ? type.getName() : type.getSimpleName();
    }

    /**
     * Fails if Arrow's classes are relocated. The copy of this module in Flink's lib folder has
     * Arrow under other package names, so that it cannot clash with a user's Arrow, and so it
     * cannot pass vectors to a user's function.
     */
    static void requireUnrelocatedArrow(UserDefinedFunction function) {
        if (VectorSchemaRoot.class.getName().startsWith("io.flinkgpu.")) {
            throw new FunctionException(
                    String.format(
                            "Function %s takes Arrow's vectors, so its jar must contain"
                                    + " flink-gpu-udf and Arrow, and Flink must load that jar"
                                    + " child-first.",
                            nameOf(function)));
        }
    }

    static boolean isCudf(Engine engine) {
        return engine.kernels().isPresent();
    }

    /**
     * Returns the error for a cuDF function that is called on the host and lacks the method for
     * that.
     *
     * @param otherForm the missing method, as the message names it
     */
    static FunctionException needsGpu(Signature signature, String otherForm) {
        return new FunctionException(
                String.format(
                        "Function %s has no %s, so it runs only in a GPU operator on the cudf"
                                + " engine. Check %s and EXPLAIN, or add that method.",
                        signature.name(), otherForm, GpuOptions.ENGINE.key()));
    }

    @Override
    public final Instance open(RuntimeContext context, TaskRuntime runtime) throws Exception {
        FunctionWithException<GpuTable, GpuTable, Exception> body =
                bodyFor(runtime.engine(), context.getUserCodeClassLoader());
        function.open(new FunctionContext(context));
        return new Instance() {
            @Override
            public PendingResult call(GpuTable arguments) throws Exception {
                return PendingResult.of(body.apply(arguments));
            }

            @Override
            public void close() throws Exception {
                function.close();
            }
        };
    }

    @Override
    public final Signature signature() {
        return signature;
    }

    @Override
    public final String description() {
        return description;
    }

    @Override
    public final boolean isDeterministic() {
        return function.isDeterministic();
    }

    @Override
    public final boolean equals(@Nullable Object other) {
        return other instanceof JavaFunctionAdapter same && function == same.function;
    }

    @Override
    public final int hashCode() {
        return System.identityHashCode(function);
    }
}

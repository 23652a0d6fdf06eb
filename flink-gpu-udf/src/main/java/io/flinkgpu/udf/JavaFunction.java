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

/** A function of Java code, as operators have it. */
abstract class JavaFunction implements DeclaredFunction {
    private static final long serialVersionUID = 1L;

    private final UserDefinedFunction function;
    private final Signature signature;
    private final String description;

    JavaFunction(UserDefinedFunction function, Signature signature, String description) {
        this.function = function;
        this.signature = signature;
        this.description = description;
    }

    /** What makes the results on this engine. */
    abstract FunctionWithException<GpuTable, GpuTable, Exception> on(
            Engine engine, ClassLoader loader);

    static String nameOf(UserDefinedFunction function) {
        Class<?> type = function.getClass();
        return type.isAnonymousClass() ? type.getName() : type.getSimpleName();
    }

    /** Flink's lib folder has Arrow under other names, so that it cannot clash with a user's. */
    static void requirePlainArrow(UserDefinedFunction function) {
        if (VectorSchemaRoot.class.getName().startsWith("io.flinkgpu.")) {
            throw new FunctionException(
                    String.format(
                            "Function %s takes Arrow's vectors, so its jar must hold flink-gpu-udf"
                                    + " and Arrow, and Flink must load that jar child-first.",
                            nameOf(function)));
        }
    }

    static boolean isCudf(Engine engine) {
        return engine.kernels().isPresent();
    }

    /** For a function over cuDF's columns that has no other form. */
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
                on(runtime.engine(), context.getUserCodeClassLoader());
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
        return other instanceof JavaFunction same && function == same.function;
    }

    @Override
    public final int hashCode() {
        return System.identityHashCode(function);
    }
}

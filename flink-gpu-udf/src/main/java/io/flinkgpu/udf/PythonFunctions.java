package io.flinkgpu.udf;

import io.flinkgpu.core.api.Expressions;
import io.flinkgpu.core.api.GpuScalarFunction;
import io.flinkgpu.operators.api.Aggregates;
import io.flinkgpu.operators.api.GpuAggregateFunction;
import io.flinkgpu.operators.api.GpuStream;
import io.flinkgpu.operators.api.GpuTableFunction;
import io.flinkgpu.udf.python.PythonFiles;
import io.flinkgpu.udf.python.PythonFunction;
import java.util.List;
import java.util.Map;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.functions.UserDefinedFunction;

/**
 * The Python functions that a set of files marks with {@code flink_gpu.udf}, for use in a {@link
 * GpuStream}. The files are shipped with each job that uses one of the functions. They are code, so
 * they must be as trusted as the job's jar.
 *
 * <pre>{@code
 * PythonFunctions python = PythonFunctions.load(env, "score.py", "weights.pt");
 * bids.select(col("auction"), call(python.scalar("score"), col("price")).as("score"));
 * }</pre>
 */
@PublicEvolving
public final class PythonFunctions {
    private final Map<String, PythonFunction> functions;

    private PythonFunctions(Map<String, PythonFunction> functions) {
        this.functions = functions;
    }

    /**
     * Reads the files and finds their functions. This runs the files' top-level code on the client,
     * in the interpreter that the environment's {@code gpu.python.executable} names.
     *
     * @param files {@code .py} files and pickles that define functions, and any other files and
     *     folders that the functions need
     * @throws ValidationException if a file cannot be read or run. It names the file and the cause.
     */
    public static PythonFunctions load(StreamExecutionEnvironment env, String... files) {
        return new PythonFunctions(PythonFiles.load(env.getConfiguration(), List.of(files)));
    }

    /** Returns the scalar function with this name, to pass to {@link Expressions#call}. */
    public GpuScalarFunction scalar(String name) {
        return (GpuScalarFunction) find(name, PythonFunction.Kind.SCALAR);
    }

    /** Returns the table function with this name, to pass to {@link GpuStream#map}. */
    public GpuTableFunction table(String name) {
        return (GpuTableFunction) find(name, PythonFunction.Kind.TABLE);
    }

    /** Returns the aggregate with this name, to pass to {@link Aggregates#callAggregate}. */
    public GpuAggregateFunction aggregate(String name) {
        return (GpuAggregateFunction) find(name, PythonFunction.Kind.AGGREGATE);
    }

    private UserDefinedFunction find(String name, PythonFunction.Kind kind) {
        PythonFunction function = functions.get(name);
        if (function == null) {
            throw new ValidationException(
                    String.format(
                            "There is no Python function %s. The files have %s.",
                            name, functions.keySet()));
        } else if (function.kind() != kind) {
            throw new ValidationException(
                    String.format(
                            "Python function %s is of the kind %s, and not %s.",
                            name, function.kind(), kind));
        }
        return function.forFlink();
    }
}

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
 * The functions that some files mark with {@code flink_gpu.udf}, for a {@link GpuStream}. The files
 * travel in the job that uses one. They are code, and as trusted as the job's jar.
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
     * Reads the files, and runs their top level in the environment's {@code gpu.python.executable}.
     *
     * @param files {@code .py} files and pickles with functions, and any other files and folders
     *     that those need beside them
     * @throws ValidationException naming the file and the cause
     */
    public static PythonFunctions load(StreamExecutionEnvironment env, String... files) {
        return new PythonFunctions(PythonFiles.load(env.getConfiguration(), List.of(files)));
    }

    /** For {@link Expressions#call}. */
    public GpuScalarFunction scalar(String name) {
        return (GpuScalarFunction) find(name, PythonFunction.Kind.SCALAR);
    }

    /** For {@link GpuStream#map}. */
    public GpuTableFunction table(String name) {
        return (GpuTableFunction) find(name, PythonFunction.Kind.TABLE);
    }

    /** For {@link Aggregates#callAggregate}. */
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

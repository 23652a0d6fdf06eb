package io.flinkgpu.sql.function;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.HostFunction;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.functions.DefaultOpenContext;
import org.apache.flink.api.common.functions.FlatMapFunction;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.api.common.functions.util.FunctionUtils;
import org.apache.flink.api.common.functions.util.ListCollector;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.runtime.generated.GeneratedFunction;
import org.jspecify.annotations.Nullable;

/** An expression that runs on the host, in the code that Flink generates for it. */
@Internal
public final class GeneratedCall implements HostFunction {
    private static final long serialVersionUID = 1L;

    private final GeneratedFunction<FlatMapFunction<RowData, RowData>> code;
    private transient @Nullable FlatMapFunction<RowData, RowData> function;
    private final List<RowData> results = new ArrayList<>();

    /** The code gives one {@link GenericRowData} of one field. */
    public GeneratedCall(GeneratedFunction<FlatMapFunction<RowData, RowData>> code) {
        this.code = code;
    }

    @Override
    public void open(RuntimeContext context) throws Exception {
        function = open(code, context);
    }

    /** An instance of generated code, for the caller to close. */
    static <F extends org.apache.flink.api.common.functions.Function> F open(
            GeneratedFunction<F> code, RuntimeContext context) throws Exception {
        F function = code.newInstance(context.getUserCodeClassLoader());
        FunctionUtils.setFunctionRuntimeContext(function, context);
        FunctionUtils.openFunction(function, DefaultOpenContext.INSTANCE);
        return function;
    }

    @Override
    public @Nullable Object apply(RowData arguments) throws Exception {
        requireNonNull(function).flatMap(arguments, new ListCollector<>(results));
        return ((GenericRowData) results.remove(0)).getField(0);
    }

    @Override
    public void close() throws Exception {
        if (function != null) {
            FunctionUtils.closeFunction(function);
        }
    }
}

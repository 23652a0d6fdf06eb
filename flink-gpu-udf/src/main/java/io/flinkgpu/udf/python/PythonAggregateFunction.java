package io.flinkgpu.udf.python;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.operators.api.GpuAggregateFunction;
import io.flinkgpu.udf.table.StockFunctionCaller;
import io.flinkgpu.udf.table.TypeInferences;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.dataview.ListView;
import org.apache.flink.table.catalog.DataTypeFactory;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.AggregateFunction;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.runtime.typeutils.RowDataSerializer;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.inference.TypeInference;
import org.apache.flink.table.types.inference.TypeStrategies;
import org.apache.flink.types.Row;
import org.apache.flink.util.FlinkRuntimeException;
import org.jspecify.annotations.Nullable;

/**
 * A Python aggregate as a Flink {@link AggregateFunction}. A GPU operator uses {@link
 * #overBatches}. In a stock operator, the accumulator is the list of a group's argument rows, and
 * Python is called for one group at a time.
 */
@Internal
public final class PythonAggregateFunction extends AggregateFunction<Object, Row>
        implements GpuAggregateFunction {
    private static final long serialVersionUID = 1L;

    private final PythonFunction function;
    private transient @Nullable StockFunctionCaller calls;
    private transient @Nullable RowDataSerializer serializer;

    PythonAggregateFunction(PythonFunction function) {
        this.function = function;
    }

    @Override
    public DeclaredFunction overBatches() {
        return function;
    }

    @Override
    public void open(FunctionContext context) throws Exception {
        if (calls == null) {
            calls = new StockFunctionCaller(function, context);
        }
    }

    @Override
    public Row createAccumulator() {
        return Row.of(new ListView<RowData>());
    }

    private static ListView<RowData> rowsOf(Row accumulator) {
        return accumulator.getFieldAs(0);
    }

    public void accumulate(Row accumulator, @Nullable Object... arguments) throws Exception {
        if (StockFunctionCaller.isCalledFor(function, arguments)) {
            rowsOf(accumulator).add(copyOf(arguments));
        }
    }

    public void retract(Row accumulator, @Nullable Object... arguments) throws Exception {
        if (StockFunctionCaller.isCalledFor(function, arguments)) {
            rowsOf(accumulator).remove(copyOf(arguments));
        }
    }

    public void merge(Row accumulator, Iterable<Row> others) throws Exception {
        for (Row other : others) {
            for (RowData row : rowsOf(other).get()) {
                rowsOf(accumulator).add(row);
            }
        }
    }

    /**
     * Copies the arguments into a binary row. Retraction needs that form, since only a binary row
     * equals the one that is read back from state.
     */
    private RowData copyOf(@Nullable Object[] arguments) {
        if (serializer == null) {
            serializer = new RowDataSerializer(function.signature().inputs());
        }
        return serializer.toBinaryRow(GenericRowData.of(arguments)).copy();
    }

    @Override
    public @Nullable Object getValue(Row accumulator) {
        try {
            List<RowData> rows = new ArrayList<>();
            rowsOf(accumulator).get().forEach(rows::add);
            HostTable group = HostTable.of(HostColumn.ofInts(new int[rows.size()]));
            return rows.isEmpty()
                    ? null
                    : requireNonNull(calls)
                            .value(
                                    HostTable.zip(
                                            List.of(
                                                    group,
                                                    HostTable.of(
                                                            function.signature().inputs(), rows))));
        } catch (Exception e) {
            throw e instanceof RuntimeException unchecked
                    ? unchecked
                    : new FlinkRuntimeException(e);
        }
    }

    @Override
    public TypeInference getTypeInference(DataTypeFactory types) {
        DataType rows =
                ListView.newListViewDataType(
                        TypeInferences.internal(function.signature().inputs()));
        return TypeInferences.of(function.signature())
                .accumulatorTypeStrategy(
                        TypeStrategies.explicit(DataTypes.ROW(DataTypes.FIELD("arguments", rows))))
                .build();
    }

    @Override
    public boolean isDeterministic() {
        return function.isDeterministic();
    }

    @Override
    public void close() throws Exception {
        try (StockFunctionCaller open = calls) {
            calls = null;
        }
    }

    @Override
    public String toString() {
        return function.signature().name();
    }
}

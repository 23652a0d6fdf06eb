package io.flinkgpu.operators.plan;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.GpuTableSerializer;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.function.FunctionCall;
import io.flinkgpu.operators.function.FunctionOperator;
import io.flinkgpu.operators.function.FunctionState;
import io.flinkgpu.operators.function.KeyByOperator;
import io.flinkgpu.operators.runtime.BatchingOperator;
import io.flinkgpu.operators.runtime.CalcOperator;
import io.flinkgpu.operators.runtime.KeyedPiece;
import io.flinkgpu.operators.runtime.Shuffle;
import io.flinkgpu.operators.runtime.UnbatchingOperator;
import io.flinkgpu.operators.window.TumblingWindows;
import io.flinkgpu.operators.window.WindowAggregation;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.function.UnaryOperator;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * A stream of tables, with the filter and the projection that are still to be applied to it. Steps
 * merge into those, so that any run of them costs one pass. Immutable.
 */
@Internal
public final class Relation {
    /**
     * Merging copies an expression into each use, so steps that build on one another can explode.
     */
    private static final int MAX_MERGED_NODES = 500;

    private final Input input;
    private final RowType schema;
    private final @Nullable Expr predicate;

    /** The event time and then the columns of the schema, over the input. */
    private final List<Expr> outputs;

    /** The binder places an expression over the declared columns on those that the tables have. */
    private record Input(
            DataStream<GpuTable> tables, UnaryOperator<Expr> binder, JobOptions options) {}

    private Relation(Input input, RowType schema, @Nullable Expr predicate, List<Expr> outputs) {
        this.input = input;
        this.schema = schema;
        this.predicate = predicate;
        this.outputs = outputs;
    }

    private static Relation of(Input input, RowType schema) {
        List<Expr> columns =
                new ArrayList<>(
                        List.of(new Expr.Column(List.of(0), Exprs.BIGINT, "the event time")));
        for (Expr column : Exprs.columns(schema)) {
            columns.add(new Expr.Column(List.of(columns.size()), column.type(), column.toString()));
        }
        return new Relation(input, schema, null, columns);
    }

    /** The options of a job, which must be a streaming one. */
    public static JobOptions optionsOf(StreamExecutionEnvironment env) {
        RuntimeExecutionMode mode = env.getConfiguration().get(ExecutionOptions.RUNTIME_MODE);
        if (mode != RuntimeExecutionMode.STREAMING) {
            throw new ValidationException(
                    String.format(
                            "flink-gpu needs %s to be STREAMING, also for bounded input, but it is"
                                    + " %s.",
                            ExecutionOptions.RUNTIME_MODE.key(), mode));
        }
        return JobOptions.of(env);
    }

    public static Relation ofSource(
            DataStream<GpuTable> source,
            RowType schema,
            SourceColumns columns,
            JobOptions options) {
        return of(new Input(source, columns::bindAfterTime, options), schema);
    }

    public static <T> Relation ofElements(DataStream<T> elements, DataType type) {
        RowType schema = Schemas.normalize(type.getLogicalType());
        JobOptions options = optionsOf(elements.getExecutionEnvironment());
        DataStream<GpuTable> tables =
                chain(
                        elements,
                        "GpuFromRows",
                        GpuTableSerializer.TYPE,
                        new BatchingOperator<>(
                                options, schema, DataStructureConverters.getConverter(type)));
        return of(new Input(tables, UnaryOperator.identity(), options), schema);
    }

    public RowType schema() {
        return schema;
    }

    /** The operator that makes the tables. */
    public Transformation<GpuTable> origin() {
        return input.tables().getTransformation();
    }

    /** The condition is over the schema, as are the expressions of the other steps. */
    public Relation filter(Expr condition) {
        Relation base = roomFor(List.of(condition));
        Expr own = base.inline(condition);
        // Not AND, which would also evaluate the condition where the earlier one is NULL.
        Expr both =
                base.predicate == null
                        ? own
                        : Exprs.ifElse(base.predicate, own, Exprs.literal(false));
        return new Relation(base.input, schema, both, base.outputs);
    }

    public Relation select(List<String> names, List<Expr> expressions) {
        RowType selected = schemaOf(names, ExprTrees.types(expressions));
        Relation base = roomFor(expressions);
        List<Expr> columns =
                Stream.concat(
                                Stream.of(base.outputs.get(0)),
                                expressions.stream().map(base::inline))
                        .toList();
        return new Relation(base.input, selected, base.predicate, columns);
    }

    /** The names are those of the keys and then of the calls. */
    public Relation aggregate(
            TumblingWindows windows,
            List<Expr> keys,
            List<AggregateCall> calls,
            List<String> names) {
        WindowAggregation aggregation =
                new WindowAggregation(
                        windows,
                        outputs.get(0),
                        keys.stream().map(this::inline).toList(),
                        calls.stream()
                                .map(
                                        call ->
                                                new AggregateCall(
                                                        call.kind(), inline(call.argument())))
                                .toList(),
                        names);
        List<String> columns = new ArrayList<>(names);
        columns.addAll(keys.size(), List.of("window_start", "window_end"));
        List<LogicalType> types = aggregation.resultTypes();
        RowType results = schemaOf(columns, types.subList(1, types.size()));
        DataStream<KeyedPiece> pieces =
                chain(
                        compute(aggregation.partials()),
                        "GpuLocalWindow",
                        KeyedPiece.TYPE,
                        aggregation.localOperator(input.options()));
        DataStream<GpuTable> tables =
                Shuffle.exchange(pieces)
                        .transform(
                                "GpuWindow",
                                GpuTableSerializer.TYPE,
                                aggregation.globalOperator(input.options()));
        Uids.ensure(tables, "window-" + windows.size() + "ms-" + String.join("-", names));
        return of(new Input(tables, UnaryOperator.identity(), input.options()), results);
    }

    /** Calls a function with batches of this relation's rows. Its results have these columns. */
    public Relation process(FunctionState state, RowType results, FunctionCall.Body body) {
        List<Expr> timeLast = new ArrayList<>(outputs);
        Collections.rotate(timeLast, -1);
        DataStream<KeyedPiece> pieces =
                chain(
                        compute(timeLast),
                        "GpuKeyBy",
                        KeyedPiece.TYPE,
                        new KeyByOperator(input.options(), state.keysOf(schema)));
        DataStream<GpuTable> tables =
                Shuffle.exchange(pieces)
                        .transform(
                                "GpuProcess",
                                GpuTableSerializer.TYPE,
                                new FunctionOperator(input.options(), schema, state, body));
        Uids.ensure(tables, "process-" + state.name());
        return of(new Input(tables, UnaryOperator.identity(), input.options()), results);
    }

    public StreamExecutionEnvironment environment() {
        return input.tables().getExecutionEnvironment();
    }

    public <T> DataStream<T> toElements(TypeInformation<T> type) {
        UnbatchingOperator<T> operator = new UnbatchingOperator<>(schema, type.getTypeClass());
        return chain(compute(outputs), "GpuToRows", type, operator);
    }

    private Expr inline(Expr expression) {
        return ExprTrees.inline(expression, outputs.subList(1, outputs.size()));
    }

    /** This relation; or, if the expressions would grow too large in it, the same one computed. */
    private Relation roomFor(List<Expr> expressions) {
        if (expressions.stream()
                .allMatch(
                        each ->
                                ExprTrees.nodes(inline(each)).size()
                                        <= Math.max(
                                                MAX_MERGED_NODES, ExprTrees.nodes(each).size()))) {
            return this;
        }
        return of(new Input(compute(outputs), UnaryOperator.identity(), input.options()), schema);
    }

    private DataStream<GpuTable> compute(List<Expr> columns) {
        // A source joins the job only with its first consumer, so its uid cannot be chosen earlier.
        Uids.ensure(input.tables(), origin().getName());
        Expr condition = predicate == null ? null : input.binder().apply(predicate);
        return chain(
                input.tables(),
                "GpuCalc",
                GpuTableSerializer.TYPE,
                new CalcOperator(
                        input.options(), condition, columns.stream().map(input.binder()).toList()));
    }

    /** Adds an operator with its input's parallelism, so that tables stay on the device. */
    private static <I, O> DataStream<O> chain(
            DataStream<I> input,
            String name,
            TypeInformation<O> type,
            OneInputStreamOperator<I, O> operator) {
        DataStream<O> output = input.transform(name, type, operator);
        output.getTransformation()
                .setParallelism(
                        input.getParallelism(),
                        input.getTransformation().isParallelismConfigured());
        // Flink can be set to demand a uid even of an operator without state.
        Uids.ensure(output, name);
        return output;
    }

    /** Refuses a name that stands twice. */
    public static RowType schemaOf(List<String> names, List<LogicalType> types) {
        for (String name : names) {
            if (names.indexOf(name) != names.lastIndexOf(name)) {
                throw new ValidationException(
                        String.format(
                                "Two columns are named `%s`. Rename one with as(...).", name));
            }
        }
        return Schemas.of(names, types);
    }
}

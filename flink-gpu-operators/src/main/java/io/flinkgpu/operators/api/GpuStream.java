package io.flinkgpu.operators.api;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.api.Expressions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.GpuTableSerializer;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.join.FunctionLookup;
import io.flinkgpu.operators.join.LookupJoin;
import io.flinkgpu.operators.plan.JavaTypes;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.plan.SourceColumns;
import io.flinkgpu.operators.plan.SourcePlan;
import io.flinkgpu.operators.runtime.ObjectReaders;
import io.flinkgpu.operators.uid.Lineage;
import io.flinkgpu.operators.uid.Uids;
import java.lang.reflect.Field;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.DataStreamSink;
import org.apache.flink.streaming.api.datastream.SingleOutputStreamOperator;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.DataTypes;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.functions.LookupFunction;
import org.apache.flink.table.runtime.typeutils.ExternalTypeInfo;
import org.apache.flink.table.runtime.typeutils.InternalTypeInfo;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.utils.DataTypeUtils;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;
import org.apache.flink.util.OutputTag;
import org.jspecify.annotations.Nullable;

/**
 * A stream of rows that are processed in batches on the GPU. Each step returns a new stream, and a
 * stream may feed several.
 *
 * <pre>{@code
 * GpuStream.fromSource(env, source, forMonotonousTimestamps().withTimestamps(col("date")), "flights")
 *         .filter(col("distance").isGreater(100))
 *         .keyBy("origin")
 *         .tumble(Duration.ofDays(1))
 *         .aggregate(count().as("flights"), avg(col("delay")))
 *         .sinkTo(sink);
 * }</pre>
 *
 * <p>A wrong column or type throws a {@link ValidationException} at once. The {@code gpu.*} options
 * are those that the environment has when the stream is first made.
 */
@PublicEvolving
public final class GpuStream {
    private final Relation relation;
    private final Lineage lineage;

    /** Whether this is the very stream of a source or of a keyed step, which have state. */
    private final boolean stateful;

    /** The operator behind a source that has a side output, which runs wherever the source does. */
    private final @Nullable SingleOutputStreamOperator<GpuTable> splitter;

    private GpuStream(Relation relation, Lineage lineage) {
        this(relation, lineage, false, null);
    }

    private GpuStream(
            Relation relation,
            Lineage lineage,
            boolean stateful,
            @Nullable SingleOutputStreamOperator<GpuTable> splitter) {
        this.splitter = splitter;
        this.relation = relation;
        this.lineage = lineage;
        this.stateful = stateful;
    }

    /** The results of an operator with state, which groups its input by keys with these texts. */
    static GpuStream ofKeyedStep(Relation results, Lineage lineage, List<String> keys) {
        Uids.describe(results.origin(), lineage, keys);
        return new GpuStream(results, lineage, true, null);
    }

    private static GpuStream ofElements(DataStream<?> stream, DataType type, boolean updating) {
        return new GpuStream(
                Relation.ofElements(stream, type, updating),
                Uids.lineageOf(stream.getTransformation()));
    }

    private Descriptions described() {
        return new Descriptions(schema(), lineage);
    }

    /** Stock operators behind these rows get their default uids from this stream's lineage. */
    private <T> DataStream<T> toElements(TypeInformation<T> type) {
        DataStream<T> elements = relation.toElements(type);
        Uids.describe(elements.getTransformation(), described().rowsAndColumns(), List.of());
        return elements;
    }

    /** Reads a source. The name is also part of its default {@link #uid}. */
    public static GpuStream fromSource(
            StreamExecutionEnvironment env,
            GpuSource source,
            GpuWatermarkStrategy watermarks,
            String name) {
        JobOptions options = Relation.optionsOf(env);
        SourceColumns columns = new SourceColumns();
        SourcePlan plan = watermarks.plan(source.schema(), columns, options);
        DataStream<GpuTable> tables =
                env.fromSource(
                        source.createSource(plan),
                        watermarks.forFlink(),
                        name,
                        GpuTableSerializer.TYPE);
        Lineage lineage = Lineage.ofSource(name, source.topics());
        Uids.describe(tables.getTransformation(), lineage, List.of());
        Uids.markEndpoint(tables.getTransformation(), name);
        SingleOutputStreamOperator<GpuTable> splitter =
                source.createSplitter()
                        .map(
                                operator ->
                                        tables.transform(
                                                "GpuSideOutput", GpuTableSerializer.TYPE, operator))
                        .orElse(null);
        if (splitter != null) {
            Uids.ensure(tables, name);
            Uids.ensure(splitter, splitter.getName());
        }
        return new GpuStream(
                Relation.ofSource(
                        requireNonNullElse(splitter, tables),
                        source.schema(),
                        false,
                        columns,
                        options),
                lineage,
                true,
                splitter);
    }

    /**
     * Takes a stream of {@link Row}, {@link RowData}, tuples or POJOs, with the columns that its
     * type information gives. The elements' timestamps are the event time, and watermarks pass.
     */
    public static GpuStream fromDataStream(DataStream<?> stream) {
        return ofElements(stream, JavaTypes.of(stream.getType()), false);
    }

    /** The same, with the columns of a ROW or structured type. */
    public static GpuStream fromDataStream(DataStream<?> stream, DataType type) {
        return ofElements(stream, bridged(stream, type), false);
    }

    /**
     * The same for rows of any {@link RowKind}. Each update comes with the row that it replaces,
     * and each retraction with all columns.
     */
    public static GpuStream fromChangelogStream(DataStream<Row> stream) {
        return ofElements(stream, JavaTypes.of(stream.getType()), true);
    }

    private static DataType bridged(DataStream<?> stream, DataType type) {
        Class<?> elements = stream.getType().getTypeClass();
        DataType bridged =
                RowData.class.isAssignableFrom(elements)
                        ? DataTypeUtils.toInternalDataType(type)
                        : type;
        if (!bridged.getConversionClass().isAssignableFrom(elements)) {
            throw new ValidationException(
                    String.format(
                            "The stream holds %s, but %s stands for %s. Describe a POJO with"
                                    + " DataTypes.STRUCTURED.",
                            elements.getName(), type, type.getConversionClass().getName()));
        }
        return bridged;
    }

    /** The columns, all of which are nullable. */
    public RowType schema() {
        return relation.schema();
    }

    @Internal
    public StreamExecutionEnvironment environment() {
        return relation.environment();
    }

    /**
     * Names the state of the source or keyed step just before, so that a savepoint still fits after
     * the job has changed. Returns this stream.
     */
    public GpuStream uid(String uid) {
        Uids.setExplicit(operator("uid"), requireNonNull(uid));
        return this;
    }

    /**
     * Sets the parallelism of the source or keyed step just before, and so of the steps from there
     * to the next keyBy. Returns this stream.
     */
    public GpuStream setParallelism(int parallelism) {
        operator("setParallelism").setParallelism(parallelism);
        if (splitter != null) {
            splitter.setParallelism(parallelism);
        }
        return this;
    }

    /**
     * What a source has been told to send to this tag, such as its undecodable messages. It must
     * directly follow {@link #fromSource}.
     */
    public <T> DataStream<T> getSideOutput(OutputTag<T> tag) {
        if (splitter == null) {
            throw new ValidationException(
                    "getSideOutput must directly follow fromSource, for a source whose builder was"
                            + " given the tag.");
        }
        return splitter.getSideOutput(tag);
    }

    private Transformation<?> operator(String setting) {
        if (!stateful) {
            throw new ValidationException(
                    setting
                            + " must directly follow fromSource, or a keyed step such as"
                            + " aggregate.");
        }
        return splitter == null ? relation.origin() : relation.origin().getInputs().get(0);
    }

    /** Keeps the rows for which the condition is TRUE. */
    public GpuStream filter(Expression condition) {
        Expr predicate = Exprs.condition(condition.resolveWithCalls(schema()), "filter");
        Relation kept = relation.filter(predicate);

        // Left pending, a deterministic call also serves the next select.
        return new GpuStream(
                ExprTrees.callsAreDeterministic(predicate) ? kept : kept.shared(),
                lineage.then(List.of("filter", described().of(predicate))));
    }

    public GpuStream select(String first, String... more) {
        return select(NamedColumns.named(first, more));
    }

    /** Computes new columns. The rows keep their event time, whether or not it is among them. */
    public GpuStream select(Expression... columns) {
        NamedColumns selected =
                NamedColumns.selected(column -> column.resolveWithCalls(schema()), columns);

        Relation results = relation.select(selected.names(), selected.expressions());

        // Each consumer of a pending step would make its calls again.
        return new GpuStream(
                ExprTrees.batchCalls(selected.expressions()).isEmpty() ? results : results.shared(),
                lineage.withColumns(selected.names(), described().of(selected.expressions())));
    }

    /**
     * Replaces each batch by what the function makes of it, which may be any number of rows. The
     * function gets the columns that its inputs name. Where one batch ends and the next begins is
     * not defined. The stream has only inserts, and the results have no event time.
     */
    public GpuStream map(GpuTableFunction function) {
        DeclaredFunction declared = function.overBatches();
        List<String> step = new ArrayList<>(List.of("map", declared.signature().name()));
        Relation results = inserts(relation, "map").map(declared);
        step.addAll(described().of(declared.signature().bindByName(schema())));
        return new GpuStream(results, lineage.then(step));
    }

    /**
     * The same, with an expression over the results for their event time: a timestamp, or a BIGINT
     * of milliseconds. Watermarks pass as they are.
     */
    public GpuStream map(GpuTableFunction function, Expression eventTime) {
        GpuStream results = map(function);
        return new GpuStream(
                results.relation.timedBy(Exprs.epochMillis(eventTime.resolve(results.schema()))),
                results.lineage);
    }

    /** Adds the steps of a transform, such as a Substrait plan. */
    public GpuStream apply(GpuTransform transform) {
        return transform.applyTo(this);
    }

    public KeyedGpuStream keyBy(String first, String... more) {
        return keyBy(NamedColumns.named(first, more));
    }

    /**
     * Groups by values that are not nested. NULL is a key. Without keys, all rows are one group.
     */
    public KeyedGpuStream keyBy(Expression... keys) {
        return new KeyedGpuStream(
                relation, described(), NamedColumns.resolve(schema(), keys), Duration.ZERO);
    }

    /**
     * Each different row once, as SELECT DISTINCT. It is an {@link KeyedGpuStream#aggregate} by all
     * columns.
     */
    public GpuStream distinct() {
        return keyBy(
                        schema().getFieldNames().stream()
                                .map(Expressions::col)
                                .toArray(Expression[]::new))
                .aggregate();
    }

    /**
     * Joins each row to those that a function finds for its keys. The function is asked once for
     * each distinct key of a batch, and not for one with a NULL. The result has this stream's
     * columns and then the function's.
     *
     * @param columns those of the function's rows, as DDL spells them
     */
    public GpuStream lookupJoin(LookupFunction function, String columns, Expression... keys) {
        return lookupJoin(function, columns, keys, false);
    }

    /** The same, where a row for which nothing is found stays, with NULLs. */
    public GpuStream leftLookupJoin(LookupFunction function, String columns, Expression... keys) {
        return lookupJoin(function, columns, keys, true);
    }

    private GpuStream lookupJoin(
            LookupFunction function, String columns, Expression[] keys, boolean outer) {
        RowType table = Schemas.parse(columns);
        List<Expr> values = NamedColumns.resolve(schema(), keys).expressions();
        if (values.isEmpty()) {
            throw new ValidationException("A lookup join needs at least one key.");
        }
        Expr asks = Exprs.noneIsNull(values);
        Relation timed = relation.withTimeColumn();
        LookupJoin join =
                new LookupJoin(
                        new FunctionLookup(relation.environment().clean(function)),
                        values,
                        asks,
                        table,
                        null,
                        Exprs.columns(table),
                        null,
                        outer);
        Relation joined = join.apply(timed, NamedColumns.unnamed(timed.schema(), table));
        int width = schema().getFieldCount();
        List<Expr> kept = new ArrayList<>(Exprs.columns(joined.schema()));
        return new GpuStream(
                joined.timedBy(kept.remove(width))
                        .select(NamedColumns.both(schema(), table).getFieldNames(), kept),
                lineage.then(
                        List.of(
                                outer ? "leftLookupJoin" : "lookupJoin",
                                Lineage.digest(table.getFieldNames()),
                                Lineage.digest(described().of(values)))));
    }

    public DataStreamSink<?> sinkTo(GpuSink sink) {
        return sink.consume(this);
    }

    /**
     * Whether rows may be updated or deleted after they were emitted. Such a stream leaves as a
     * changelog.
     */
    public boolean isUpdating() {
        return relation.isUpdating();
    }

    /**
     * The rows with their {@link RowKind}s, where each update comes with the row that it replaces.
     */
    public DataStream<Row> toChangelogStream() {
        return toElements(ExternalTypeInfo.of(DataTypes.of(schema())));
    }

    /** Refuses a stream whose retractions would be taken for rows. */
    static Relation inserts(Relation relation, String user) {
        if (relation.isUpdating()) {
            throw new ValidationException(
                    user
                            + " takes only inserts, but this stream has updates."
                            + " toChangelogStream() and keyBy(...).toUpsertStream() give those.");
        }
        return relation;
    }

    /** Refuses a stream that has lost its event time. */
    static Relation timed(Relation relation, String user) {
        if (!relation.isTimed()) {
            throw new ValidationException(
                    user
                            + " needs an event time, but the results of a regular join, of an"
                            + " aggregate without a window and of ranking updates have none. Nor"
                            + " have those of a map that is given none.");
        }
        return relation;
    }

    /**
     * The rows in Flink's internal form, which is the cheapest. They have their {@link RowKind}s.
     */
    public DataStream<RowData> toRowData() {
        return toElements(InternalTypeInfo.of(schema()));
    }

    /** The rows, whose fields can be read by name or position. */
    public DataStream<Row> toDataStream() {
        return toDataStream(Row.class);
    }

    /** The rows as POJOs or records, whose fields each take the column of their name. */
    public <T> DataStream<T> toDataStream(Class<T> pojo) {
        inserts(relation, "toDataStream");
        if (pojo == Row.class) {
            return toElements(ExternalTypeInfo.of(DataTypes.of(schema())));
        }
        Stream<Field> fields = ObjectReaders.fieldsOf(pojo, "The class").stream();
        // Only these columns are decoded and copied to the host.
        return select(
                        fields.map(field -> Expressions.col(field.getName()))
                                .toArray(Expression[]::new))
                .toElements(TypeInformation.of(pojo));
    }
}

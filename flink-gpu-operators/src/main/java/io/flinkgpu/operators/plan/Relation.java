package io.flinkgpu.operators.plan;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.function.Signature;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.GpuTableSerializer;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.runtime.BatchingOperator;
import io.flinkgpu.operators.runtime.Kinds;
import io.flinkgpu.operators.runtime.Lateness;
import io.flinkgpu.operators.runtime.LatenessRules;
import io.flinkgpu.operators.runtime.RepeatOperator;
import io.flinkgpu.operators.runtime.TableFunctionOperator;
import io.flinkgpu.operators.runtime.UnbatchingOperator;
import io.flinkgpu.operators.runtime.WatermarkOperator;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.function.Supplier;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.streaming.api.transformations.UnionTransformation;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.conversion.DataStructureConverter;
import org.apache.flink.table.data.conversion.DataStructureConverters;
import org.apache.flink.table.data.conversion.IdentityConverter;
import org.apache.flink.table.types.DataType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * The relational steps that {@code GpuStream} and SQL build jobs from. Their expressions are over
 * the {@link #schema}. Immutable.
 *
 * <p>Flink chains no operator to a union, so tables would leave the device there. Instead a union
 * keeps its inputs as {@link Branch branches}, which meet only where their rows leave it anyway.
 */
@Internal
public final class Relation {
    private final RowType schema;
    private final List<Branch> branches;

    private Relation(RowType schema, List<Branch> branches) {
        this.schema = schema;
        this.branches = branches;
    }

    private static Relation of(
            DataStream<GpuTable> tables, JobOptions options, RowType schema, boolean updating) {
        return new Relation(
                schema,
                List.of(Branch.of(tables, UnaryOperator.identity(), options, schema, updating)));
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

    /** The row kind of an {@code updating} source is its column behind those of the schema. */
    public static Relation ofSource(
            DataStream<GpuTable> source,
            RowType schema,
            boolean updating,
            SourceColumns columns,
            JobOptions options) {
        return new Relation(
                schema,
                List.of(Branch.of(source, columns::bindAfterTime, options, schema, updating)));
    }

    /** Only if it is {@code updating} may a row be of another kind than INSERT. */
    public static <T> Relation ofElements(DataStream<T> elements, DataType type, boolean updating) {
        RowType schema = Schemas.normalize(type.getLogicalType());
        return batched(
                elements,
                optionsOf(elements.getExecutionEnvironment()),
                schema,
                DataStructureConverters.getConverter(type),
                updating,
                BatchingOperator.EventTime.TIMESTAMP);
    }

    /** SQL's rows in their internal form. The {@code declared} type marks their time attributes. */
    public static Relation ofRows(
            DataStream<RowData> rows,
            RowType declared,
            RowType schema,
            boolean updating,
            JobOptions options) {
        return batched(
                rows,
                options,
                schema,
                new IdentityConverter<>(),
                updating,
                BatchingOperator.EventTime.ofAttribute(declared));
    }

    private static <T> Relation batched(
            DataStream<T> elements,
            JobOptions options,
            RowType schema,
            DataStructureConverter<Object, Object> converter,
            boolean updating,
            BatchingOperator.EventTime eventTime) {
        return of(
                Branch.chain(
                        elements,
                        "GpuFromRows",
                        GpuTableSerializer.TYPE,
                        new BatchingOperator<>(options, schema, converter, updating, eventTime)),
                options,
                schema,
                updating);
    }

    /** All rows of relations with the same column types. */
    public static Relation union(List<Relation> inputs) {
        return new Relation(
                inputs.get(0).schema,
                inputs.stream().flatMap(input -> input.branches.stream()).toList());
    }

    public RowType schema() {
        return schema;
    }

    /** The operator that makes the tables; of a union, those of its first input. */
    public Transformation<GpuTable> origin() {
        return branches.get(0).tables().getTransformation();
    }

    public StreamExecutionEnvironment environment() {
        return branches.get(0).tables().getExecutionEnvironment();
    }

    public JobOptions options() {
        return branches.get(0).options();
    }

    private Relation each(RowType result, UnaryOperator<Branch> step) {
        return new Relation(result, branches.stream().map(step).toList());
    }

    public Relation filter(Expr condition) {
        return each(schema, branch -> branch.filter(condition));
    }

    public Relation select(List<String> names, List<Expr> expressions) {
        return each(
                schemaOf(names, ExprTrees.types(expressions)),
                branch -> branch.select(expressions));
    }

    /** The same rows with no event time but what their columns hold, as in SQL. */
    public Relation withoutTime() {
        return each(schema, branch -> branch.with(Branch.NO_TIME, branch.columns()));
    }

    /** Whether the rows can have an event time at all. */
    public boolean isTimed() {
        return branches.stream().noneMatch(branch -> branch.time().equals(Branch.NO_TIME));
    }

    /** The same changelog as upserts. */
    public Relation withoutUpdateBefore() {
        Relation rows = withKindColumn();
        return isUpdating()
                ? rows.filter(Exprs.logic(Op.NOT, Kinds.is(rows.lastColumn(), Kinds.UPDATE_BEFORE)))
                        .select(schema.getFieldNames(), Exprs.columns(schema))
                : this;
    }

    /** Whether a row may be of another kind than INSERT. */
    public boolean isUpdating() {
        return branches.stream().anyMatch(branch -> !branch.kind().equals(Branch.INSERT));
    }

    /** The same rows with their kind, a TINYINT, as one more column. */
    public Relation withKindColumn() {
        return withColumn(Branch.INSERT.type(), Branch::kind);
    }

    /** The same with their event time, a BIGINT. */
    public Relation withTimeColumn() {
        return withColumn(Exprs.BIGINT, Branch::time);
    }

    /** The same with any value, under a name that is free. */
    public Relation withColumn(Expr value) {
        return each(schema, branch -> branch.roomFor(List.of(value)))
                .withColumn(value.type(), branch -> branch.inline(value));
    }

    /** The column that was added last. */
    public Expr lastColumn() {
        return Exprs.column(schema, schema.getFieldCount() - 1);
    }

    private Relation withColumn(LogicalType type, Function<Branch, Expr> value) {
        String name = "$" + schema.getFieldCount();
        while (schema.getFieldNames().contains(name)) {
            name += "$";
        }
        List<RowType.RowField> fields = new ArrayList<>(schema.getFields());
        fields.add(new RowType.RowField(name, type));
        return each(
                new RowType(fields),
                branch ->
                        branch.with(
                                branch.time(),
                                Stream.concat(
                                                branch.columns().stream(),
                                                Stream.of(value.apply(branch)))
                                        .toList()));
    }

    /** The same rows with this BIGINT for their event time. */
    public Relation timedBy(Expr time) {
        return each(
                schema,
                branch -> {
                    Branch base = branch.roomFor(List.of(time));
                    return base.with(base.inline(time), base.columns());
                });
    }

    /** The same rows, of which those that come and do not satisfy the condition are deletes. */
    public Relation deletingUnless(Expr condition) {
        return each(
                schema,
                branch -> {
                    Branch base = branch.roomFor(List.of(condition));
                    Expr delete = Exprs.literal(Kinds.DELETE);
                    // A delete may have only its key.
                    return base.withKind(
                            new Expr.Case(
                                    Kinds.retracts(base.kind()),
                                    delete,
                                    new Expr.Case(base.inline(condition), base.kind(), delete)));
                });
    }

    /** The same rows, computed once for all the steps that take them. */
    public Relation shared() {
        return each(schema, Branch::computed);
    }

    /** See {@link RepeatOperator}, whose two columns come last. */
    public Relation repeat(Expr by, boolean outer) {
        LogicalType element =
                Layout.of(by.type()).isNested() ? Layout.children(by.type()).get(0) : by.type();
        return through(
                List.of(by),
                List.of(element, Exprs.INT),
                "GpuRepeat",
                () -> new RepeatOperator(options(), outer));
    }

    /** Makes watermarks from a BIGINT of each row, whose time must not be NULL. */
    public Relation withWatermarks(Expr watermark, Expr time, Duration idleness) {
        return through(
                        List.of(watermark, time),
                        List.of(Exprs.BIGINT, Exprs.BIGINT),
                        "GpuWatermarks",
                        () -> new WatermarkOperator(options(), idleness))
                .select(schema.getFieldNames(), Exprs.columns(schema));
    }

    private Relation through(
            List<Expr> leading,
            List<LogicalType> made,
            String name,
            Supplier<OneInputStreamOperator<GpuTable, GpuTable>> operator) {
        return each(
                Schemas.of(Stream.concat(schema.getChildren().stream(), made.stream()).toList()),
                branch -> {
                    Branch base = branch.roomFor(leading);
                    return base.through(
                            leading.stream().map(base::inline).toList(),
                            made,
                            tables ->
                                    Branch.chain(
                                            tables, name, GpuTableSerializer.TYPE, operator.get()));
                });
    }

    /** Adds an operator that does not look at its elements, and so may come before any step. */
    public Relation past(
            String name, Supplier<OneInputStreamOperator<GpuTable, GpuTable>> operator) {
        return each(schema, branch -> branch.past(name, operator.get()));
    }

    /** The pieces that an operator makes of tables with these columns. */
    public DataStream<KeyedPiece> send(
            List<Expr> columns,
            String name,
            Supplier<OneInputStreamOperator<GpuTable, KeyedPiece>> operator) {
        return merge(
                branch -> {
                    Branch base = branch.select(columns);
                    return Branch.chain(
                            base.compute(base.columns()), name, KeyedPiece.TYPE, operator.get());
                });
    }

    /**
     * What an operator makes of this relation's pieces, and perhaps of another's. It has no event
     * time.
     *
     * @param name that of the operator, such as {@code Join}. Its default uid is made of this and
     *     the label.
     * @param updating whether a row kind follows the results' columns
     */
    public Relation receive(
            DataStream<KeyedPiece> pieces,
            String name,
            List<String> label,
            OneInputStreamOperator<KeyedPiece, GpuTable> operator,
            RowType results,
            boolean updating) {
        String uid =
                Stream.concat(Stream.of(name), label.stream()).collect(Collectors.joining("-"));
        DataStream<GpuTable> tables = Branch.behindShuffle(pieces, name, uid, operator);
        return new Relation(results, List.of(Branch.untimed(tables, options(), results, updating)));
    }

    /**
     * The same for an operator that makes inserts with their event time in front. {@code uid} is
     * the default, without its prefix.
     */
    public Relation receiveTimed(
            DataStream<KeyedPiece> pieces,
            String name,
            String uid,
            OneInputStreamOperator<KeyedPiece, GpuTable> operator,
            RowType results) {
        return of(Branch.behindShuffle(pieces, name, uid, operator), options(), results, false);
    }

    /**
     * What an operator without state makes of tables of the columns and the row kind. Its results
     * end in that too.
     */
    public Relation map(
            String name,
            Supplier<OneInputStreamOperator<GpuTable, GpuTable>> operator,
            RowType results) {
        boolean updating = isUpdating();
        return withKindColumn()
                .each(
                        results,
                        branch ->
                                Branch.untimed(
                                        Branch.chain(
                                                branch.compute(branch.columns()),
                                                name,
                                                GpuTableSerializer.TYPE,
                                                operator.get()),
                                        options(),
                                        results,
                                        updating));
    }

    /** What a table function makes of these rows, which are all inserts. It has no event time. */
    public Relation map(DeclaredFunction function) {
        Signature signature = function.signature();
        RowType results = (RowType) signature.result();
        List<Expr> arguments = signature.bindByName(schema);
        return each(
                results,
                branch -> {
                    Branch base = branch.select(arguments);
                    return Branch.untimed(
                            Branch.chain(
                                    base.compute(base.columns()),
                                    "GpuMap",
                                    GpuTableSerializer.TYPE,
                                    new TableFunctionOperator(options(), function)),
                            options(),
                            results,
                            false);
                });
    }

    public <T> DataStream<T> toElements(TypeInformation<T> type) {
        return merge(
                branch -> {
                    boolean timed = !branch.time().equals(Branch.NO_TIME);
                    if (timed) {
                        LatenessRules.announce(
                                branch.tables().getTransformation(),
                                Lateness.Standard.AT_WATERMARK);
                    }
                    boolean updating = !branch.kind().equals(Branch.INSERT);
                    List<Expr> columns = new ArrayList<>(branch.columns());
                    if (timed) {
                        columns.add(branch.time());
                    }
                    if (updating) {
                        columns.add(branch.kind());
                    }
                    return Branch.chain(
                            branch.compute(columns),
                            "GpuToRows",
                            type,
                            new UnbatchingOperator<>(schema, type.getTypeClass(), timed, updating));
                });
    }

    private <T> DataStream<T> merge(Function<Branch, DataStream<T>> step) {
        List<DataStream<T>> streams = branches.stream().map(step).toList();
        return streams.size() == 1
                ? streams.get(0)
                : new DataStream<>(
                        environment(),
                        new UnionTransformation<>(
                                streams.stream().map(DataStream::getTransformation).toList()));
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

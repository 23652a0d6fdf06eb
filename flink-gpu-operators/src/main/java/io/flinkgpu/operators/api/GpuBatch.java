package io.flinkgpu.operators.api;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.aggregate.Accumulators;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.function.FunctionCall;
import io.flinkgpu.operators.function.JavaRows;
import io.flinkgpu.operators.function.Widening;
import io.flinkgpu.operators.plan.Relation;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.Row;

/**
 * Immutable rows on the GPU, within one call of a {@link KeyedGpuFunction}. Each step runs at once
 * and returns a new batch, and all are freed when the call ends. A step costs about the same for a
 * thousand rows as for a million, so work on all keys together.
 *
 * <p>Rows keep their event time through each step, whether or not it is among their columns.
 */
@PublicEvolving
public final class GpuBatch {
    private final FunctionCall call;
    private final RowType schema;

    /** The schema's columns and then the event time. The call owns it. */
    private final GpuTable table;

    GpuBatch(FunctionCall call, RowType schema, GpuTable table) {
        this.call = call;
        this.schema = schema;
        this.table = table;
    }

    /** The columns, all of which are nullable. */
    public RowType schema() {
        return schema;
    }

    public int rowCount() {
        return table.rowCount();
    }

    /** Keeps the rows for which the condition is TRUE, in order. */
    public GpuBatch filter(Expression condition) {
        return new GpuBatch(
                call,
                schema,
                call.own(
                        call.engine()
                                .filter(
                                        table,
                                        Exprs.condition(condition.resolve(schema), "filter"))));
    }

    public GpuBatch select(String first, String... more) {
        return select(NamedColumns.named(first, more));
    }

    public GpuBatch select(Expression... columns) {
        NamedColumns selected = NamedColumns.selected(column -> column.resolve(schema), columns);
        return new GpuBatch(
                call,
                Relation.schemaOf(selected.names(), ExprTrees.types(selected.expressions())),
                compute(selected.expressions()));
    }

    /**
     * These rows and then the other's. Both have the same columns by name, which get a common type.
     */
    public GpuBatch union(GpuBatch other) {
        if (!Set.copyOf(schema.getFieldNames()).equals(Set.copyOf(other.schema.getFieldNames()))) {
            throw new ValidationException(
                    String.format(
                            "union needs the same columns on both sides, but got %s and %s.",
                            schema.getFieldNames(), other.schema.getFieldNames()));
        }
        RowType common =
                Schemas.of(
                        schema.getFieldNames(),
                        schema.getFieldNames().stream()
                                .map(name -> commonType(name, other))
                                .toList());

        return new GpuBatch(
                call,
                common,
                call.own(
                        call.engine()
                                .concatenate(
                                        List.of(as(common, "union"), other.as(common, "union")))));
    }

    private LogicalType commonType(String column, GpuBatch other) {
        LogicalType mine = Exprs.column(schema, column).type();
        LogicalType theirs = Exprs.column(other.schema, column).type();
        return Widening.common(mine, theirs)
                .orElseThrow(
                        () ->
                                new ValidationException(
                                        String.format(
                                                "union needs a type for `%s` that holds every %s"
                                                        + " and every %s, but there is none.",
                                                column, mine, theirs)));
    }

    /** These columns and one more: the event time, as a BIGINT of milliseconds since 1970. */
    public GpuBatch eventTimeAs(String column) {
        List<String> names = new ArrayList<>(schema.getFieldNames());
        List<Expr> columns = new ArrayList<>(Exprs.columns(schema));
        names.add(requireNonNull(column));
        columns.add(eventTime());
        return new GpuBatch(
                call, Relation.schemaOf(names, ExprTrees.types(columns)), compute(columns));
    }

    /**
     * The same rows with another event time: a TIMESTAMP, a TIMESTAMP_LTZ or a BIGINT of
     * milliseconds.
     */
    public GpuBatch withEventTime(Expression time) {
        return new GpuBatch(
                call,
                schema,
                compute(Exprs.columns(schema), Exprs.epochMillis(time.resolve(schema))));
    }

    /**
     * One row for each value of the stream's keys, in no particular order. Its columns are the keys
     * and the aggregates, and its event time is the latest of its rows.
     */
    public GpuBatch aggregate(Aggregate... aggregates) {
        List<String> names = new ArrayList<>(call.declared().keys());
        // The constant is the key that an engine needs where the stream has none.
        List<Expr> partials = new ArrayList<>(call.declared().keysOf(schema));
        partials.add(Exprs.literal(0));
        List<Expr> results = new ArrayList<>();
        for (String key : names) {
            Expr encoded =
                    new Expr.Column(
                            List.of(results.size()), partials.get(results.size()).type(), key);
            results.add(Comparables.decode(encoded, Exprs.column(schema, key).type()));
        }
        Accumulators accumulators = new Accumulators(partials.size());
        for (Aggregate aggregate : aggregates) {
            names.add(NamedColumns.nameAt(names.size(), aggregate.name()));
            results.add(aggregate.resolve(schema).result(accumulators));
        }
        RowType columns = Relation.schemaOf(names, ExprTrees.types(results));
        results.add(new AggregateCall(AggregateCall.Kind.MAX, eventTime()).result(accumulators));
        partials.addAll(accumulators.values());
        Engine engine = call.engine();
        try (GpuTable each = engine.evaluate(table, partials);
                GpuTable merged = engine.aggregate(each, accumulators.reductions())) {
            return new GpuBatch(call, columns, call.own(engine.evaluate(merged, results)));
        }
    }

    /** Copies the rows to Java, where they stay valid. That costs an object for each value. */
    public List<Row> toRows() {
        List<List<Integer>> columns =
                IntStream.range(0, schema.getFieldCount()).mapToObj(List::of).toList();
        try (GpuTable selected = call.engine().select(table, columns)) {
            return JavaRows.read(schema, selected.toHost());
        }
    }

    /**
     * A batch of other rows. A row that has names gives its fields by them, and any other by
     * position. The event time is the latest of the function's input, until {@link #withEventTime}.
     *
     * @param columns as DDL spells them
     */
    public GpuBatch fromRows(String columns, List<Row> rows) {
        RowType given = Schemas.parse(columns);
        List<Expr> withTime = new ArrayList<>(Exprs.columns(given));
        withTime.add(call.latestEventTime());
        return new GpuBatch(
                call,
                given,
                call.own(call.engine().evaluate(JavaRows.write(given, rows), withTime)));
    }

    /**
     * The wanted columns by name, widened where they must be, and the event time.
     *
     * @param user what wants them, for the error
     */
    GpuTable as(RowType wanted, String user) {
        List<Expr> columns = new ArrayList<>();
        for (RowType.RowField field : wanted.getFields()) {
            int index = schema.getFieldIndex(field.getName());
            if (index < 0) {
                throw new ValidationException(
                        String.format(
                                "%s needs a column `%s`, but got %s.",
                                user, field.getName(), schema.getFieldNames()));
            } else if (!Widening.fits(schema.getTypeAt(index), field.getType())) {
                throw new ValidationException(
                        String.format(
                                "%s declares `%s` as %s, which cannot hold every %s that it got."
                                        + " Declare it as that.",
                                user, field.getName(), field.getType(), schema.getTypeAt(index)));
            }

            columns.add(Exprs.cast(Exprs.column(schema, index), field.getType()));
        }
        return compute(columns);
    }

    private GpuTable compute(List<Expr> columns) {
        return compute(columns, eventTime());
    }

    private GpuTable compute(List<Expr> columns, Expr time) {
        return call.own(
                call.engine()
                        .evaluate(
                                table, Stream.concat(columns.stream(), Stream.of(time)).toList()));
    }

    private Expr eventTime() {
        return new Expr.Column(List.of(schema.getFieldCount()), Exprs.BIGINT, "the event time");
    }
}

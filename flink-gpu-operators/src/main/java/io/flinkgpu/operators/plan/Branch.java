package io.flinkgpu.operators.plan;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.GpuTableSerializer;
import io.flinkgpu.operators.runtime.CalcOperator;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import io.flinkgpu.operators.shuffle.Shuffle;
import io.flinkgpu.operators.uid.Uids;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import java.util.function.UnaryOperator;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.api.common.typeinfo.TypeInformation;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.RowKind;
import org.jspecify.annotations.Nullable;

/**
 * One stream of tables, with the filter and the projection that are still to be applied to it.
 * Steps merge into those, so that any run of them costs one pass.
 *
 * @param binder places an expression over the declared columns on those that the tables have. The
 *     operator before may make a column only once this has asked for it.
 * @param outputs the event time, the relation's columns and the row kind, over the declared columns
 */
record Branch(
        DataStream<GpuTable> tables,
        UnaryOperator<Expr> binder,
        JobOptions options,
        @Nullable Expr predicate,
        List<Expr> outputs) {
    static final Expr INSERT = Exprs.literal(RowKind.INSERT.toByteValue());
    static final Expr NO_TIME = Exprs.nullOf(Exprs.BIGINT);

    /**
     * Merging copies an expression into each use, so steps that build on one another can explode.
     */
    private static final int MAX_MERGED_NODES = 500;

    private static final int MAX_DESCRIPTION = 500;

    /** The declared columns are the event time, those of the schema, and perhaps the row kind. */
    static Branch of(
            DataStream<GpuTable> tables,
            UnaryOperator<Expr> binder,
            JobOptions options,
            RowType schema,
            boolean updating) {
        List<Expr> outputs =
                new ArrayList<>(
                        List.of(new Expr.Column(List.of(0), Exprs.BIGINT, "the event time")));
        Exprs.columns(schema)
                .forEach(column -> outputs.add(Exprs.columnHolding(outputs.size(), column)));
        outputs.add(updating ? Exprs.columnHolding(outputs.size(), INSERT) : INSERT);
        return new Branch(tables, binder, options, null, outputs);
    }

    /** The declared columns are those of the schema, and perhaps the row kind. */
    static Branch untimed(
            DataStream<GpuTable> tables, JobOptions options, RowType schema, boolean updating) {
        List<Expr> outputs = new ArrayList<>(List.of(NO_TIME));
        outputs.addAll(Exprs.columns(schema));
        outputs.add(updating ? Exprs.columnHolding(schema.getFieldCount(), INSERT) : INSERT);
        return new Branch(tables, UnaryOperator.identity(), options, null, outputs);
    }

    Expr time() {
        return outputs.get(0);
    }

    List<Expr> columns() {
        return outputs.subList(1, outputs.size() - 1);
    }

    Expr kind() {
        return outputs.get(outputs.size() - 1);
    }

    /** An expression over the relation's columns, as one over the declared ones. */
    Expr inline(Expr expression) {
        return ExprTrees.inline(expression, columns());
    }

    Branch filter(Expr condition) {
        Branch base = roomFor(List.of(condition));
        Expr own = base.inline(condition);
        // Not AND, which would also evaluate the condition where the earlier one is NULL.
        Expr both =
                base.predicate == null
                        ? own
                        : Exprs.ifElse(base.predicate, own, Exprs.literal(false));
        return new Branch(base.tables, base.binder, options, both, base.outputs);
    }

    Branch select(List<Expr> expressions) {
        Branch base = roomFor(expressions);
        return base.with(base.time(), expressions.stream().map(base::inline).toList());
    }

    Branch with(Expr time, List<Expr> columns) {
        return new Branch(
                tables,
                binder,
                options,
                predicate,
                Stream.of(List.of(time), columns, List.of(kind())).flatMap(List::stream).toList());
    }

    Branch withKind(Expr kind) {
        return new Branch(
                tables,
                binder,
                options,
                predicate,
                Stream.concat(outputs.stream().limit(outputs.size() - 1), Stream.of(kind))
                        .toList());
    }

    /** This branch; or the same one computed, if the expressions would repeat too much of it. */
    Branch roomFor(List<Expr> expressions) {
        boolean fits =
                ExprTrees.batchCalls(outputs).isEmpty()
                        && expressions.stream()
                                .allMatch(
                                        each ->
                                                ExprTrees.nodes(inline(each)).size()
                                                        <= Math.max(
                                                                MAX_MERGED_NODES,
                                                                ExprTrees.nodes(each).size()));
        return fits ? this : computed();
    }

    /** The same rows with nothing left to apply, so that several steps can share the work. */
    Branch computed() {
        boolean plain =
                predicate == null && outputs.stream().allMatch(each -> ExprTrees.isTrivial(each));
        return plain ? this : through(List.of(), List.of(), UnaryOperator.identity());
    }

    /**
     * The branch behind a step that turns some leading columns into others, and carries the rest
     * along: those that later steps turn out to read. What it makes follows the relation's columns.
     *
     * @param leading over the declared columns
     */
    Branch through(
            List<Expr> leading, List<LogicalType> made, UnaryOperator<DataStream<GpuTable>> step) {
        List<Expr> computing = new ArrayList<>(leading.stream().map(binder).toList());
        DataStream<GpuTable> next = step.apply(calc(computing));
        Function<Expr.Column, Expr> carry =
                column -> {
                    List<Integer> path = new ArrayList<>(column.path());
                    int index = path.remove(0);
                    if (index >= outputs.size()) {
                        path.add(0, index - outputs.size());
                        return new Expr.Column(path, column.type(), column.label());
                    }
                    // A field of a column is carried alone, but what is computed is computed once.
                    Expr source = outputs.get(index);
                    while (source instanceof Expr.Column && !path.isEmpty()) {
                        source = Exprs.field(source, path.remove(0));
                    }
                    List<Expr> rest = computing.subList(leading.size(), computing.size());
                    path.add(
                            0,
                            made.size()
                                    + ExprTrees.columnFor(binder.apply(source), rest)
                                            .path()
                                            .get(0));
                    return new Expr.Column(path, column.type(), column.label());
                };
        // Otherwise each use of a column would bind those of all earlier steps again.
        Map<Expr.Column, Expr> carried = new HashMap<>();
        UnaryOperator<Expr> carrying =
                expression ->
                        ExprTrees.replaceColumns(
                                expression, column -> carried.computeIfAbsent(column, carry));
        List<Expr> declared = new ArrayList<>();
        outputs.forEach(
                each ->
                        declared.add(
                                each instanceof Expr.Literal
                                        ? each
                                        : Exprs.columnHolding(declared.size(), each)));
        for (int index = 0; index < made.size(); index++) {
            declared.add(
                    declared.size() - 1,
                    Exprs.columnHolding(outputs.size() + index, Exprs.nullOf(made.get(index))));
        }
        return new Branch(next, carrying, options, null, declared);
    }

    /** The branch with an operator that passes its tables on as they are. */
    Branch past(String name, OneInputStreamOperator<GpuTable, GpuTable> operator) {
        return new Branch(
                chain(tables, name, GpuTableSerializer.TYPE, operator),
                binder,
                options,
                predicate,
                outputs);
    }

    /** Tables of these expressions over the declared columns, for the rows that pass the filter. */
    DataStream<GpuTable> compute(List<Expr> columns) {
        return calc(columns.stream().map(binder).toList());
    }

    private DataStream<GpuTable> calc(List<Expr> bound) {
        DataStream<GpuTable> computed =
                chain(
                        tables,
                        "GpuCalc",
                        GpuTableSerializer.TYPE,
                        new CalcOperator(
                                options,
                                predicate == null ? null : binder.apply(predicate),
                                bound));
        // For the web UI. Columns that are only passed on would hide what is computed.
        List<Expr> made = bound.stream().filter(each -> !ExprTrees.isTrivial(each)).toList();
        String parts =
                Stream.of(
                                made.isEmpty() ? "" : "compute=" + made,
                                predicate == null ? "" : "where=[" + predicate + "]")
                        .filter(part -> !part.isEmpty())
                        .collect(Collectors.joining(", "));
        computed.getTransformation()
                .setDescription(
                        parts.isEmpty()
                                ? "GpuCalc"
                                : "GpuCalc("
                                        + (parts.length() > MAX_DESCRIPTION
                                                ? parts.substring(0, MAX_DESCRIPTION) + "..."
                                                : parts)
                                        + ")");
        return computed;
    }

    /** Adds a keyed operator. {@code uid} is its default, without the prefix. */
    static DataStream<GpuTable> behindShuffle(
            DataStream<KeyedPiece> pieces,
            String name,
            String uid,
            OneInputStreamOperator<KeyedPiece, GpuTable> operator) {
        DataStream<KeyedPiece> shuffled = Shuffle.exchange(pieces);
        // It has no state, but in a compiled plan Flink gives an exchange a uid too.
        Uids.ensure(shuffled, "GpuShuffle");
        DataStream<GpuTable> tables =
                shuffled.transform("Gpu" + name, GpuTableSerializer.TYPE, operator);
        Uids.ensure(tables, uid);
        tables.getTransformation().setDescription("Gpu" + name + "(" + uid + ")");
        return tables;
    }

    /** Adds an operator with its input's parallelism, so that tables stay on the device. */
    static <I, O> DataStream<O> chain(
            DataStream<I> input,
            String name,
            TypeInformation<O> type,
            OneInputStreamOperator<I, O> operator) {
        if (input.getType().equals(GpuTableSerializer.TYPE)) {
            // A source joins the job only with its first consumer, so its uid cannot be chosen
            // earlier.
            Uids.ensure(input, input.getTransformation().getName());
        }
        DataStream<O> output = input.transform(name, type, operator);
        output.getTransformation()
                .setParallelism(
                        input.getParallelism(),
                        input.getTransformation().isParallelismConfigured());
        // Flink can be set to demand a uid even of an operator without state.
        Uids.ensure(output, name);
        return output;
    }
}

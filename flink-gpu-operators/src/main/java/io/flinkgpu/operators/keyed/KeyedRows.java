package io.flinkgpu.operators.keyed;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.runtime.Lateness;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.TableStateSpec;
import java.io.Serializable;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * Whole rows as they cross a shuffle and lie in state: the key group, a time, the hash of the keys
 * and a mark, and then the relation's columns. On the way the mark is the row kind; in state, it is
 * what the operator makes it.
 *
 * @param keys over the columns
 */
@Internal
public record KeyedRows(RowType columns, List<Expr> keys) implements Serializable {
    public static final int TIME = TableStateSpec.TIME;
    public static final int HASH = IndexedState.HASH;
    public static final int MARK = HASH + 1;
    public static final int FIRST_COLUMN = MARK + 1;

    /** The types of the columns that each state's rows begin with. */
    public static final List<LogicalType> HEADER = List.of(Exprs.INT, Exprs.BIGINT, Exprs.BIGINT);

    public RowType schema() {
        return Schemas.of(
                Stream.of(HEADER, List.of(Exprs.BIGINT), columns.getChildren())
                        .flatMap(List::stream)
                        .toList());
    }

    /** {@link #TIME}, {@link #HASH} or {@link #MARK}. */
    public static Expr header(int column) {
        return new Expr.Column(List.of(column), Exprs.BIGINT, "column " + column);
    }

    /** An expression over the columns, as one over these rows. */
    public Expr on(Expr expression) {
        return ExprTrees.shift(expression, FIRST_COLUMN);
    }

    /** The keys of these rows, in the form that is hashed and compared. */
    public List<Expr> encodedKeys() {
        return keys.stream().map(key -> Comparables.encode(on(key), "A key")).toList();
    }

    /** What tells one key from another. There is at least the hash. */
    public List<Expr> identity() {
        return identity(List.of());
    }

    /** The same, with further values over the columns. Those may be nested. */
    public List<Expr> identity(List<Expr> more) {
        return Stream.of(
                        Stream.of(header(HASH)),
                        encodedKeys().stream(),
                        more.stream().map(value -> Comparables.encodeIfFlat(on(value))))
                .flatMap(Function.identity())
                .distinct()
                .toList();
    }

    public GpuTable columnsOf(Workspace work, GpuTable rows) {
        return work.columns(rows, FIRST_COLUMN, FIRST_COLUMN + columns.getFieldCount());
    }

    /**
     * Sends a relation with these columns to the subtasks of its keys.
     *
     * @param time a BIGINT over the columns
     */
    public DataStream<KeyedPiece> send(Relation relation, int input, Expr time) {
        return send(relation, input, time, (work, batch) -> batch);
    }

    /** The same for a relation whose rows need no time. */
    public DataStream<KeyedPiece> send(Relation relation, int input) {
        return send(relation, input, Exprs.literal(0L));
    }

    /** Makes fewer rows of a batch, before they are sent. */
    public interface Thinning extends Serializable {
        GpuTable apply(Workspace work, GpuTable batch);
    }

    public DataStream<KeyedPiece> send(Relation relation, int input, Expr time, Thinning thinning) {
        Relation withKind = relation.withKindColumn();
        List<Expr> all =
                new ArrayList<>(
                        List.of(
                                Exprs.literal(0),
                                time,
                                KeyHash.of(
                                        keys.stream()
                                                .map(key -> Comparables.encode(key, "A key"))
                                                .toList()),
                                Exprs.cast(
                                        Exprs.column(withKind.schema(), columns.getFieldCount()),
                                        Exprs.BIGINT)));
        Exprs.columns(columns).forEach(column -> all.add(Comparables.asStored(column)));
        List<Expr> encoded = encodedKeys();
        List<Expr> sent = List.copyOf(Exprs.columns(schema()).subList(TIME, all.size()));
        return SendOperator.send(
                withKind,
                all,
                input,
                (work, batch) ->
                        List.of(new SendOperator.Part(thinning.apply(work, batch), encoded, sent)),
                time instanceof Expr.Literal
                        ? null
                        : new SendOperator.EventTime(TIME, Lateness.Standard.AT_WATERMARK));
    }

    /** State records this text, and a restore compares it. */
    @Override
    public String toString() {
        return "rows of " + columns.getFieldNames() + " by " + describe(keys);
    }

    /**
     * What a state records of expressions: the columns that they read, by position, and their
     * types.
     */
    public static String describe(List<Expr> expressions) {
        return expressions.stream()
                .map(
                        each ->
                                ExprTrees.nodes(each).stream()
                                                .filter(Expr.Column.class::isInstance)
                                                .map(column -> ((Expr.Column) column).path())
                                                .distinct()
                                                .toList()
                                        + " as "
                                        + each.type().asSerializableString())
                .toList()
                .toString();
    }
}

package io.flinkgpu.operators.over;

import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.plan.Relation;
import java.io.Serializable;
import java.time.Duration;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.jspecify.annotations.Nullable;

/**
 * Gives each row the results of calls over the rows of its key that come before it in event time,
 * and over itself.
 *
 * @param time a BIGINT over the input
 * @param byRows whether the frame counts rows. Otherwise it counts milliseconds, and takes in all
 *     rows of the row's own time.
 * @param preceding how far it reaches back; null for no bound
 * @param lifetime of the state of a key that gets no row; zero for ever. A bounded range ends by
 *     itself.
 */
@Internal
public record Over(
        List<Expr> keys, Expr time, boolean byRows, @Nullable Long preceding, Duration lifetime)
        implements Serializable {
    /** One column of the results. */
    public sealed interface Call {
        /** See {@link AggregateCall.Kind#isAuxiliary}. */
        default boolean isAuxiliary() {
            return this instanceof Aggregate aggregate && aggregate.call().kind().isAuxiliary();
        }
    }

    public record Aggregate(AggregateCall call) implements Call {}

    /**
     * The value of the row so many before the frame's last, or a constant of its type where there
     * is none. Only for an unbounded frame.
     */
    public record Lag(Expr value, int offset, Expr otherwise) implements Call, Serializable {}

    /**
     * The input's columns and then the calls, under these names, once the watermark has reached a
     * row's time.
     */
    public Relation apply(Relation input, List<Call> calls, List<String> names) {
        KeyedRows rows = new KeyedRows(input.schema(), keys);
        OverLayout layout = new OverLayout(this, rows, calls);
        List<LogicalType> types = new ArrayList<>(input.schema().getChildren());
        types.addAll(ExprTrees.types(layout.results));
        return input.receive(
                rows.send(input, 0, time),
                "Over",
                names.subList(
                        0, names.size() - (int) calls.stream().filter(Call::isAuxiliary).count()),
                new OverOperator(input.options(), this, rows, layout),
                Relation.schemaOf(names, types),
                false);
    }

    /** State records this text, and a restore compares it. */
    @Override
    public String toString() {
        return (byRows ? "ROWS " : "RANGE ")
                + requireNonNullElse(preceding, "UNBOUNDED")
                + " PRECEDING by "
                + KeyedRows.describe(List.of(time));
    }
}

package io.flinkgpu.operators.plan;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;

/**
 * Emits each row once for each of several projections, like Flink's Expand node for grouping sets.
 *
 * <p>The rows are repeated within one stream, and the number of a copy selects its projection. A
 * union of the projections would cost a shuffle, and its network buffers, for each of them.
 */
@Internal
public final class Expansion {
    private Expansion() {}

    /**
     * Returns one row for each input row and projection.
     *
     * @param projections lists of expressions over the input, which all have the same column types
     */
    public static Relation of(Relation input, List<String> names, List<List<Expr>> projections) {
        Relation copies = input.repeat(Exprs.literal(projections.size()), false);
        return copies.select(
                names,
                IntStream.range(0, names.size())
                        .mapToObj(
                                column ->
                                        projections.stream().map(each -> each.get(column)).toList())
                        .map(values -> choose(values, copies.lastColumn(), 1))
                        .toList());
    }

    /**
     * Returns one copy of each input row for each list of values. A copy has the input's columns,
     * followed by its list's values under generated names.
     */
    public static Relation appending(Relation input, List<List<Expr>> values) {
        Relation named = input;
        for (Expr value : values.get(0)) {
            named = named.withColumn(Exprs.nullOf(value.type()));
        }
        List<Expr> inputColumns = Exprs.columns(input.schema());
        return of(
                input,
                named.schema().getFieldNames(),
                values.stream()
                        .map(each -> Stream.concat(inputColumns.stream(), each.stream()).toList())
                        .toList());
    }

    /**
     * Returns an expression that selects the value of a copy, by a binary search on the copy's
     * number.
     *
     * @param firstNumber the number of the copy that gets the first of the values
     */
    private static Expr choose(List<Expr> values, Expr copy, int firstNumber) {
        if (values.stream().allMatch(values.get(0)::equals)) {
            return values.get(0);
        }
        int half = values.size() / 2;
        return new Expr.Case(
                Exprs.compare(Op.LESS, copy, Exprs.literal(firstNumber + half)),
                choose(values.subList(0, half), copy, firstNumber),
                choose(values.subList(half, values.size()), copy, firstNumber + half));
    }
}

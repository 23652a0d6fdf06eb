package io.flinkgpu.operators.plan;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import java.util.List;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;

/**
 * Gives each row once for each of several projections, as grouping sets need it.
 *
 * <p>The rows are repeated within one stream, and the number of a copy chooses its projection. A
 * union of the projections would cost a shuffle, and its network buffers, for each of them.
 */
@Internal
public final class Expansion {
    private Expansion() {}

    /** The projections are over the input, and have the same types. */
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
     * Each copy has the input's columns, and then one of these lists of values under free names.
     */
    public static Relation appending(Relation input, List<List<Expr>> values) {
        Relation named = input;
        for (Expr value : values.get(0)) {
            named = named.withColumn(Exprs.nullOf(value.type()));
        }
        List<Expr> own = Exprs.columns(input.schema());
        return of(
                input,
                named.schema().getFieldNames(),
                values.stream()
                        .map(each -> Stream.concat(own.stream(), each.stream()).toList())
                        .toList());
    }

    /** Searches by halves for a copy's value. The first of the values has this number. */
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

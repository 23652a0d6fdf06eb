package io.flinkgpu.operators.join;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.operators.plan.Relation;
import java.io.Serializable;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * Describes a lookup join, which joins each input row to the rows that an external table has for
 * its key. The results keep the order and the row kinds of the input. It needs no shuffle and no
 * state.
 *
 * @param lookup the external table
 * @param keys the lookup keys, as expressions over the input
 * @param lookupCondition the condition over the input under which a row is looked up at all; null
 *     for all rows
 * @param table the columns of the external table's rows
 * @param filter the condition that a row of the external table must satisfy; null for all rows
 * @param projection the columns that the result takes from the external table's rows
 * @param condition the join condition, over the input's columns and then the projection's; null for
 *     none
 * @param outer whether an input row without a match is emitted, padded with NULLs
 */
@Internal
public record LookupJoin(
        Lookup lookup,
        List<Expr> keys,
        @Nullable Expr lookupCondition,
        RowType table,
        @Nullable Expr filter,
        List<Expr> projection,
        @Nullable Expr condition,
        boolean outer)
        implements Serializable {
    /** Adds a {@link LookupJoinOperator} to the input, and returns its results. */
    public Relation apply(Relation input, RowType results) {
        return input.map(
                "GpuLookupJoin", () -> new LookupJoinOperator(input.options(), this), results);
    }
}

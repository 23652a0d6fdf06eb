package io.flinkgpu.operators.join;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.operators.plan.Relation;
import java.io.Serializable;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * Joins each row to those that an outside table has for its key. The results keep the rows' order
 * and kinds.
 *
 * @param keys over the input
 * @param asks the rows that are looked up at all, over the input; null for all
 * @param table the columns of the rows that are found
 * @param filter those of them that count; null for all
 * @param projection what is joined of them
 * @param condition over the input's columns and then the projection's; null for none
 */
@Internal
public record LookupJoin(
        Lookup lookup,
        List<Expr> keys,
        @Nullable Expr asks,
        RowType table,
        @Nullable Expr filter,
        List<Expr> projection,
        @Nullable Expr condition,
        boolean outer)
        implements Serializable {
    public Relation apply(Relation input, RowType results) {
        return input.map(
                "GpuLookupJoin", () -> new LookupJoinOperator(input.options(), this), results);
    }
}

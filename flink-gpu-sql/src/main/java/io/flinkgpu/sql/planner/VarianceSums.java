package io.flinkgpu.sql.planner;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Moments;
import io.flinkgpu.operators.aggregate.VarianceCorrection;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.table.types.logical.LogicalType;

/**
 * The columns {@code SUM(x * x)} and {@code SUM(x)} among a node's results, and the {@link
 * AuxiliaryColumns} from which the variance of x follows exactly.
 *
 * @param type the type of x
 * @param mergeable whether the auxiliary columns are the sums of the {@link Moments}, which a later
 *     aggregate can add up. Otherwise they are the count and the squared deviations.
 */
record VarianceSums(
        int squares, int values, LogicalType type, boolean mergeable, List<Expr> auxiliary) {
    /** Returns these sums at other column indexes. The auxiliary columns begin at {@code first}. */
    VarianceSums at(int squaresColumn, int valuesColumn, int first) {
        return new VarianceSums(
                squaresColumn,
                valuesColumn,
                type,
                mergeable,
                IntStream.range(0, auxiliary.size())
                        .<Expr>mapToObj(at -> Exprs.columnHolding(first + at, auxiliary.get(at)))
                        .toList());
    }

    VarianceCorrection variance(Expr count, Expr divisor) {
        return new VarianceCorrection(
                count,
                divisor,
                auxiliary.get(0),
                mergeable ? Moments.squaredDeviations(type, auxiliary) : auxiliary.get(1));
    }
}

package io.flinkgpu.operators.aggregate;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/** The distinct reductions that some aggregate calls need. */
@Internal
public final class Accumulators {
    private record Accumulator(Reduction reduction, Expr value, boolean optional) {}

    private final int firstColumn;
    private final @Nullable Expr retracts;
    private final List<Accumulator> all;

    /** In merged rows, the accumulators lie from this column on. */
    public Accumulators(int firstColumn) {
        this(firstColumn, null);
    }

    /**
     * The same, where the rows with this condition are taken out of the sums. The other reductions
     * pass over them.
     */
    public Accumulators(int firstColumn, @Nullable Expr retracts) {
        this(firstColumn, retracts, new ArrayList<>());
    }

    private Accumulators(int firstColumn, @Nullable Expr retracts, List<Accumulator> all) {
        this.firstColumn = firstColumn;
        this.retracts = retracts;
        this.all = all;
    }

    /** A view that adds to these accumulators, for calls whose retractions have this condition. */
    public Accumulators retractingWhere(Expr condition) {
        return new Accumulators(firstColumn, condition, all);
    }

    boolean takeRetractions() {
        return retracts != null;
    }

    /** The column that follows the last accumulator. */
    public int end() {
        return firstColumn + all.size();
    }

    /** Like {@link #of}, for a value that already says what a retraction gives. */
    public Expr.Column ofEveryRow(Reduction reduction, Expr value) {
        return columnOf(new Accumulator(reduction, value, false));
    }

    private Expr.Column columnOf(Accumulator accumulator) {
        if (!all.contains(accumulator)) {
            all.add(accumulator);
        }
        return Exprs.columnHolding(firstColumn + all.indexOf(accumulator), accumulator.value());
    }

    /** Returns the reduction of this value, as an expression over the merged rows. */
    public Expr.Column of(Reduction reduction, Expr value) {
        return ofEveryRow(reduction, signed(reduction, value));
    }

    /**
     * Returns a sum that restored state may lack, since an earlier release did not keep it. It then
     * covers only the rows that have come since.
     */
    public Expr.Column optionalSum(Expr value) {
        return columnOf(new Accumulator(Reduction.SUM, signed(Reduction.SUM, value), true));
    }

    /** Returns the accumulator that goes on merging a column of an earlier step's accumulators. */
    public Expr.Column merging(Accumulators earlier, Expr.Column column) {
        Accumulator source = earlier.all.get(earlier.indexOf(column));
        return columnOf(new Accumulator(source.reduction(), column, source.optional()));
    }

    private Expr signed(Reduction reduction, Expr value) {
        return retracts == null
                ? value
                : new Expr.Case(
                        retracts,
                        reduction == Reduction.SUM
                                ? Exprs.negate(value)
                                : Exprs.nullOf(value.type()),
                        value);
    }

    /** For each accumulator, whether it is an {@link #optionalSum}. */
    public List<Boolean> optional() {
        return all.stream().map(Accumulator::optional).toList();
    }

    /** The place among all of one that {@link #of} has returned. */
    public int indexOf(Expr.Column accumulator) {
        return accumulator.path().get(0) - firstColumn;
    }

    /** What one input row gives to each. */
    public List<Expr> values() {
        return all.stream().map(Accumulator::value).toList();
    }

    public List<Reduction> reductions() {
        return all.stream().map(Accumulator::reduction).toList();
    }
}

package io.flinkgpu.operators.group;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.keyed.Changes;
import io.flinkgpu.operators.keyed.KeyedOperator;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.keyed.Kinds;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.TableStateSpec;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;

/**
 * Keeps the states that {@link GroupAggregation} describes, and emits at most one update for each
 * key of a batch.
 */
final class GroupOperator extends KeyedOperator {
    private static final long serialVersionUID = 1L;

    private final TableStateSpec spec;
    private final Expr alive;
    private final List<Expr> results;
    private final List<DistinctValues.Spec> distinctSpecs;
    private final List<RetractableValues.Spec> retractableSpecs;
    private final GroupAggregation.Settings settings;

    private transient Totals totals;
    private transient List<DistinctValues> distinct;
    private transient List<RetractableValues> retractable;

    /** The inputs are the partial totals, and then one for each of the further states. */
    GroupOperator(
            JobOptions options,
            TableStateSpec spec,
            Expr alive,
            List<Expr> results,
            List<DistinctValues.Spec> distinct,
            List<RetractableValues.Spec> retractable,
            GroupAggregation.Settings settings) {
        super(options);
        this.spec = spec;
        this.alive = alive;
        this.results = results;
        this.distinctSpecs = distinct;
        this.retractableSpecs = retractable;
        this.settings = settings;
    }

    private boolean expiring() {
        return !settings.lifetime().isZero();
    }

    @Override
    protected void start() throws Exception {
        totals = new Totals(expiringState(spec, settings.lifetime()), spec, alive, expiring());
        distinct = new ArrayList<>();
        for (DistinctValues.Spec each : distinctSpecs) {
            distinct.add(
                    new DistinctValues(
                            each, expiringState(each.state(), settings.lifetime()), expiring()));
        }
        retractable = new ArrayList<>();
        for (RetractableValues.Spec each : retractableSpecs) {
            retractable.add(
                    new RetractableValues(
                            each, expiringState(each.state(), settings.lifetime()), expiring()));
        }
    }

    /**
     * The columns of a row of totals that has these accumulators from a column on, and NULL for the
     * others.
     */
    static List<Expr> partial(TableStateSpec totals, int first, List<Expr> accumulators) {
        List<Expr> columns = new ArrayList<>(Exprs.columns(totals.schema()));
        for (int column = columns.size() - totals.reductions().size();
                column < columns.size();
                column++) {
            boolean given = column >= first && column < first + accumulators.size();
            columns.set(
                    column,
                    given
                            ? accumulators.get(column - first)
                            : Exprs.nullOf(columns.get(column).type()));
        }
        return columns;
    }

    @Override
    protected void process(Workspace work, Map<Integer, GpuTable> arrived) {
        int first = spec.schema().getFieldCount() - spec.reductions().size();
        Map<Integer, GpuTable> inputs =
                settings.retracting()
                        ? Orphans.drop(
                                work,
                                arrived,
                                totals.state,
                                Exprs.columns(spec.schema())
                                        .subList(KeyedRows.HEADER.size(), first))
                        : arrived;
        GpuTable direct = inputs.get(0);
        if (direct == null) {
            return;
        }
        List<Expr> given = Exprs.columns(direct.schema());
        List<GpuTable> partials =
                new ArrayList<>(
                        List.of(
                                work.evaluate(
                                        direct,
                                        partial(spec, first, given.subList(first, given.size())))));
        inputs.forEach(
                (input, rows) -> {
                    if (input > distinct.size()) {
                        retractable
                                .get(input - 1 - distinct.size())
                                .add(work, stamped(work, rows), arrivals(rows.rowCount()));
                    } else if (input > 0) {
                        partials.add(distinct.get(input - 1).update(work, rows, now(), spec));
                    }
                });
        emit(
                work,
                totals.merge(
                        work,
                        work.longs(direct, KeyedRows.HASH),
                        partials,
                        now(),
                        merged -> correct(work, merged)));
    }

    private GpuTable correct(Workspace work, GpuTable merged) {
        GpuTable corrected = merged;
        for (RetractableValues values : retractable) {
            corrected = values.correct(work, corrected);
        }
        return corrected;
    }

    /**
     * The old result is computed from the old accumulators again, and so is the very one that was
     * emitted.
     */
    private void emit(Workspace work, Totals.Update update) {
        int width = results.size();
        GpuTable both =
                work.evaluate(
                        update.pairs(),
                        Stream.concat(
                                        results.stream(),
                                        results.stream()
                                                .map(
                                                        result ->
                                                                ExprTrees.shift(
                                                                        result,
                                                                        spec.schema()
                                                                                .getFieldCount())))
                                .toList());
        List<Expr> columns = Exprs.columns(both.schema());
        BitSet changed =
                work.where(
                        both,
                        Comparables.differ(
                                columns.subList(0, width), columns.subList(width, 2 * width)));

        int count = both.rowCount();
        Changes changes = new Changes();
        for (int key = 0; key < count; key++) {
            boolean had = update.had().get(key);
            boolean has = update.has().get(key);
            if (had != has) {
                changes.add(has ? key : count + key, has ? Kinds.INSERT : Kinds.DELETE);
            } else if (has && (changed.get(key) || expiring())) {
                // As in Flink, a result that expires is repeated, which keeps it alive in later
                // operators.
                if (settings.updateBefore()) {
                    changes.add(count + key, Kinds.UPDATE_BEFORE);
                }
                changes.add(key, Kinds.UPDATE_AFTER);
            }
        }
        emit(
                work,
                work.gather(
                        List.of(work.columns(both, 0, width), work.columns(both, width, 2 * width)),
                        changes.rows()),
                changes.kinds());
    }
}

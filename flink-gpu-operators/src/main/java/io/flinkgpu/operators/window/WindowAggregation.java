package io.flinkgpu.operators.window;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.aggregate.Accumulators;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.runtime.KeyedPiece;
import io.flinkgpu.state.table.TableStateSpec;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.operators.OneInputStreamOperator;
import org.apache.flink.table.types.logical.LogicalType;

/**
 * The relational steps of a windowed aggregate.
 *
 * <p>Each input row becomes a partial result: its window's last millisecond, its keys, and its
 * accumulators. Partial results are merged within each batch, get a key group in front, cross the
 * shuffle, and are merged again in state. A closed window's rows then give the results.
 */
@Internal
public final class WindowAggregation {

    private final TumblingWindows windows;
    private final int keyCount;
    private final List<Expr> partials = new ArrayList<>();
    private final List<Reduction> reductions;
    private final List<Expr> results = new ArrayList<>();
    private final String meaning;

    /**
     * The time, the keys and the calls' arguments are expressions over the input. The names are
     * those of the keys and then of the calls.
     */
    public WindowAggregation(
            TumblingWindows windows,
            Expr time,
            List<Expr> keys,
            List<AggregateCall> calls,
            List<String> names) {
        this.windows = windows;
        this.keyCount = keys.size();
        Expr last = addPartial(windows.lastOf(time));
        results.add(last);
        keys.forEach(
                key ->
                        results.add(
                                Comparables.decode(
                                        addPartial(Comparables.encode(key, "keyBy")), key.type())));
        results.add(windows.start(last));
        results.add(windows.end(last));
        Accumulators accumulators = new Accumulators(TableStateSpec.TIME + partials.size());
        // The first accumulator tells how many input rows a late partial result stands for.
        AggregateCall.countRows().result(accumulators);
        calls.forEach(call -> results.add(call.result(accumulators)));
        partials.addAll(accumulators.values());
        reductions = accumulators.reductions();

        meaning =
                String.format(
                        "%s giving %s from keys of %s and from %s",
                        windows,
                        names,
                        keys.stream().map(key -> key.type().asSerializableString()).toList(),
                        calls.stream()
                                .map(
                                        call ->
                                                call.kind()
                                                        + "("
                                                        + call.argument()
                                                                .type()
                                                                .asSerializableString()
                                                        + ")")
                                .toList());
    }

    /** Returns the new column as it is found in state. */
    private Expr addPartial(Expr value) {
        partials.add(value);
        return new Expr.Column(
                List.of(TableStateSpec.TIME + partials.size() - 1), value.type(), value.toString());
    }

    /** A row's partial result, as expressions over the input. */
    public List<Expr> partials() {
        return List.copyOf(partials);
    }

    /**
     * The types of the results: the event time, the keys, the window's start and end, the calls.
     */
    public List<LogicalType> resultTypes() {
        return ExprTrees.types(results);
    }

    public OneInputStreamOperator<GpuTable, KeyedPiece> localOperator(JobOptions options) {
        return new LocalWindowOperator(options, keyCount, reductions);
    }

    public OneInputStreamOperator<KeyedPiece, GpuTable> globalOperator(JobOptions options) {
        List<LogicalType> types = new ArrayList<>(List.of(Exprs.INT));
        types.addAll(ExprTrees.types(partials));
        TableStateSpec spec = TableStateSpec.of("windows", Schemas.of(types), reductions, meaning);
        return new GlobalWindowOperator(options, windows, spec, List.copyOf(results));
    }
}

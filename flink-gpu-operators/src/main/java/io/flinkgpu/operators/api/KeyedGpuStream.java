package io.flinkgpu.operators.api;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.function.FunctionCall;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.window.Windows;
import java.time.Duration;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.api.common.functions.RichFunction;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.RowType;

/** A stream whose rows are grouped by keys. */
@PublicEvolving
public final class KeyedGpuStream {
    private final Relation input;
    private final NamedColumns keys;

    KeyedGpuStream(Relation input, NamedColumns keys) {
        this.input = input;
        this.keys = keys;
    }

    /**
     * Event-time windows of one size without gaps, counted from 1970-01-01 00:00. For a time that
     * is an instant that is in UTC, and so are the bounds in the result, unless {@link
     * WindowedGpuStream#inTimeZone} follows.
     */
    public WindowedGpuStream tumble(Duration size) {
        return tumble(size, Duration.ZERO);
    }

    /** The same windows, moved later by the offset. */
    public WindowedGpuStream tumble(Duration size, Duration offset) {
        return new WindowedGpuStream(input, keys, Windows.tumble(size, offset));
    }

    /** Windows of one size, of which one starts every {@code slide}. They may overlap. */
    public WindowedGpuStream hop(Duration size, Duration slide) {
        return hop(size, slide, Duration.ZERO);
    }

    /** The same windows, moved later by the offset. */
    public WindowedGpuStream hop(Duration size, Duration slide, Duration offset) {
        return new WindowedGpuStream(input, keys, Windows.hop(size, slide, offset));
    }

    /**
     * Windows with a common start that grow by a step, until they have the size and start again.
     */
    public WindowedGpuStream cumulate(Duration maxSize, Duration step) {
        return cumulate(maxSize, step, Duration.ZERO);
    }

    /** The same windows, moved later by the offset. */
    public WindowedGpuStream cumulate(Duration maxSize, Duration step, Duration offset) {
        return new WindowedGpuStream(input, keys, Windows.cumulate(maxSize, step, offset));
    }

    /**
     * Calls a function with batches of the rows, and with the table state of their keys. The keys
     * must be columns of the stream.
     *
     * <pre>{@code
     * stream.keyBy("account")
     *         .process(
     *                 TableStateDescriptor.of("balances", "account STRING, amount BIGINT"),
     *                 "account STRING, amount BIGINT",
     *                 (batch, state) -> {
     *                     GpuBatch all = batch.select("account", "amount").union(state.get());
     *                     GpuBatch balances = all.aggregate(sum(col("amount")).as("amount"));
     *                     state.update(balances);
     *                     return balances;
     *                 });
     * }</pre>
     *
     * <p>A result keeps its event time, but is never earlier than the earliest row of its batch.
     *
     * @param resultColumns as DDL spells them. They are taken by name from what the function
     *     returns.
     */
    public GpuStream process(
            TableStateDescriptor state, String resultColumns, KeyedGpuFunction function) {
        if (function instanceof RichFunction) {
            throw new ValidationException(
                    "A KeyedGpuFunction cannot be a RichFunction, since Flink's keyed state has one"
                            + " key at a time. Keep its state in the TableState.");
        }
        RowType results = Schemas.parse(resultColumns);
        KeyedGpuFunction clean = input.environment().clean(requireNonNull(function));
        FunctionCall.Body body =
                call -> {
                    GpuBatch result =
                            clean.process(
                                    new GpuBatch(call, call.inputColumns(), call.input()),
                                    new TableState(call));
                    return result == null ? null : result.as(results, "The result of process");
                };
        return new GpuStream(
                input.process(state.resolve(input.schema(), keys), results, body), true);
    }
}

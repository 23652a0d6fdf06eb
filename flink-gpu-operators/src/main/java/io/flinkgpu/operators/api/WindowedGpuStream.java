package io.flinkgpu.operators.api;

import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.window.TumblingWindows;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.PublicEvolving;

/** A stream whose rows are grouped by keys and windows. */
@PublicEvolving
public final class WindowedGpuStream {
    private final Relation input;
    private final NamedColumns keys;
    private final TumblingWindows windows;

    WindowedGpuStream(Relation input, NamedColumns keys, TumblingWindows windows) {
        this.input = input;
        this.keys = keys;
        this.windows = windows;
    }

    /**
     * One row for each key and window, once the watermark closes the window. Its columns are the
     * keys, {@code window_start} and {@code window_end} as TIMESTAMP(3), and the aggregates. Its
     * event time is the window's last millisecond.
     *
     * <p>Rows for a closed window are dropped, and counted in {@code numLateRecordsDropped}.
     */
    public GpuStream aggregate(Aggregate... aggregates) {
        List<String> names = new ArrayList<>(keys.names());

        List<AggregateCall> calls = new ArrayList<>();
        for (Aggregate aggregate : aggregates) {
            calls.add(aggregate.resolve(input.schema()));
            // The window's start and end come before the aggregates.
            names.add(NamedColumns.nameAt(names.size() + 2, aggregate.name()));
        }
        return new GpuStream(input.aggregate(windows, keys.expressions(), calls, names), true);
    }
}

package io.flinkgpu.operators.api;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.window.Windows;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.PublicEvolving;

/** A stream whose rows are grouped by keys and windows. */
@PublicEvolving
public final class WindowedGpuStream {
    private final Relation input;
    private final NamedColumns keys;
    private final Windows windows;

    WindowedGpuStream(Relation input, NamedColumns keys, Windows windows) {
        this.input = input;
        this.keys = keys;
        this.windows = windows;
    }

    /**
     * The same windows, by the time at which a row reaches them. No row is late. As in Flink, a
     * window that is open when the input ends gives no result.
     */
    public WindowedGpuStream inProcessingTime() {
        return new WindowedGpuStream(input, keys, windows.by(Windows.Assignment.PROCESSING_TIME));
    }

    /**
     * The same windows on a zone's clocks, for times that are instants. A day may have 23 hours.
     */
    public WindowedGpuStream inTimeZone(ZoneId zone) {
        return new WindowedGpuStream(input, keys, windows.in(requireNonNull(zone)));
    }

    /**
     * One row for each key and window, once the watermark closes the window. Its columns are the
     * keys, {@code window_start} and {@code window_end} as TIMESTAMP(3), and the aggregates. Its
     * event time is the window's last millisecond.
     *
     * <p>A row counts in those of its windows that are still open. If there are none it is dropped,
     * and counted in {@code numLateRecordsDropped}.
     */
    public GpuStream aggregate(Aggregate... aggregates) {
        List<String> names = new ArrayList<>(keys.names());
        List<AggregateCall> calls = new ArrayList<>();
        for (Aggregate aggregate : aggregates) {
            calls.add(aggregate.resolve(input.schema()));
            // The window's start and end come before the aggregates.
            names.add(NamedColumns.nameAt(names.size() + 2, aggregate.name()));
        }
        return new GpuStream(
                input.aggregate(windows, null, keys.expressions(), calls, names), true);
    }
}

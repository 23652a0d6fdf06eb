package io.flinkgpu.operators.api;

import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.window.TumblingWindows;
import java.time.Duration;
import org.apache.flink.annotation.PublicEvolving;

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
     * is an instant that is in UTC, and so are the bounds in the result.
     */
    public WindowedGpuStream tumble(Duration size) {
        return tumble(size, Duration.ZERO);
    }

    /** The same windows, moved later by the offset. */
    public WindowedGpuStream tumble(Duration size, Duration offset) {
        return new WindowedGpuStream(input, keys, TumblingWindows.of(size, offset));
    }
}

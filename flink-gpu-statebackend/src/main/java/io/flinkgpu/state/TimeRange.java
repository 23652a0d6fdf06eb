package io.flinkgpu.state;

import io.flinkgpu.core.table.HostColumn;
import org.apache.flink.annotation.Internal;

/** The times from {@code first} to {@code last}, both included. */
@Internal
public record TimeRange(long first, long last) {
    public static final TimeRange EMPTY = new TimeRange(Long.MAX_VALUE, Long.MIN_VALUE);

    /** The range of a BIGINT column without NULLs. */
    public static TimeRange of(HostColumn times) {
        long first = Long.MAX_VALUE;
        long last = Long.MIN_VALUE;
        for (int row = 0; row < times.rows(); row++) {
            first = Math.min(first, times.getLong(row));
            last = Math.max(last, times.getLong(row));
        }
        return new TimeRange(first, last);
    }

    public TimeRange union(TimeRange other) {
        return new TimeRange(Math.min(first, other.first), Math.max(last, other.last));
    }
}

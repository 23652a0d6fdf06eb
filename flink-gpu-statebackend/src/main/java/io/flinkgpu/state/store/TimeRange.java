package io.flinkgpu.state.store;

import org.apache.flink.annotation.Internal;

/** The times from {@code first} to {@code last}, both included. */
@Internal
public record TimeRange(long first, long last) {
    public static final TimeRange EMPTY = new TimeRange(Long.MAX_VALUE, Long.MIN_VALUE);

    public static final TimeRange ALL = new TimeRange(Long.MIN_VALUE, Long.MAX_VALUE);

    public static TimeRange of(long[] times) {
        long first = Long.MAX_VALUE;
        long last = Long.MIN_VALUE;
        for (long time : times) {
            first = Math.min(first, time);
            last = Math.max(last, time);
        }
        return new TimeRange(first, last);
    }

    public boolean contains(long time) {
        return first <= time && time <= last;
    }

    /**
     * Returns the midpoint, rounded down, so it is before {@code last} unless that is {@code
     * first}.
     */
    public long middle() {
        return first + ((last - first) >>> 1);
    }

    public boolean isEmpty() {
        return first > last;
    }

    public TimeRange union(TimeRange other) {
        return new TimeRange(Math.min(first, other.first), Math.max(last, other.last));
    }

    public TimeRange intersection(TimeRange other) {
        return new TimeRange(Math.max(first, other.first), Math.min(last, other.last));
    }
}

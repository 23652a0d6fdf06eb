package io.flinkgpu.benchmarks.jobs;

import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * How many events a job's sources had emitted at each time. A checkpoint's barrier follows all that
 * they emitted before it was triggered, so this tells how many it commits at least.
 */
final class ReadHistory {
    private final NavigableMap<Long, Long> eventsByMillis = new TreeMap<>();

    /** The time is in milliseconds since 1970, and was taken after the count. */
    void add(long events, long millis) {
        eventsByMillis.put(millis, events);
    }

    /** The latest count from before this time. */
    long before(long millis) {
        Map.Entry<Long, Long> latest = eventsByMillis.lowerEntry(millis);
        return latest == null ? 0 : latest.getValue();
    }
}

package io.flinkgpu.benchmarks.jobs;

import java.util.Map;
import java.util.NavigableMap;
import java.util.TreeMap;

/**
 * Records how many events a job's sources had emitted over time. A checkpoint's barrier follows all
 * events that were emitted before it was triggered, so this gives a lower bound of the events that
 * the checkpoint commits.
 */
final class ReadHistory {
    private final NavigableMap<Long, Long> eventsByMillis = new TreeMap<>();

    /**
     * Records a count.
     *
     * @param millis the epoch time, which the caller must read after it has taken the count
     */
    void add(long events, long millis) {
        eventsByMillis.put(millis, events);
    }

    /** Returns the latest count that was recorded before this time, or 0. */
    long before(long millis) {
        Map.Entry<Long, Long> latest = eventsByMillis.lowerEntry(millis);
        return latest == null ? 0 : latest.getValue();
    }
}

package io.flinkgpu.benchmarks.jobs;

import java.util.Map;
import java.util.NavigableMap;
import java.util.OptionalDouble;
import java.util.TreeMap;

/**
 * Records how many events a job's sources had emitted over time. A checkpoint's barrier follows all
 * events that were emitted before it was triggered, so this gives a lower bound of the events that
 * the checkpoint commits.
 */
final class ReadHistory {
    /** The count rises a batch at a time, so a rate needs a time that spans many batches. */
    private static final long MIN_HALF_MILLIS = 1000;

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

    /**
     * Returns the seconds that an event took while the second half of the events was read, which
     * leaves out the job's start-up and its end. It is empty if that half was too short to time.
     */
    OptionalDouble secondsPerEventInSecondHalf() {
        long all = before(Long.MAX_VALUE);
        if (all == 0) {
            return OptionalDouble.empty();
        }
        Map.Entry<Long, Long> from = firstWith(all / 2);
        Map.Entry<Long, Long> to = firstWith(all);
        long millis = to.getKey() - from.getKey();
        return millis < MIN_HALF_MILLIS
                ? OptionalDouble.empty()
                : OptionalDouble.of(millis / 1e3 / (to.getValue() - from.getValue()));
    }

    private Map.Entry<Long, Long> firstWith(long events) {
        return eventsByMillis.entrySet().stream()
                .filter(count -> count.getValue() >= events)
                .findFirst()
                .orElseThrow();
    }
}

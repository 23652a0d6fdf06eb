package io.flinkgpu.operators.window;

import java.util.Map;
import java.util.TreeMap;

/** The bounds of one key's open sessions, while its rows are taken one by one as Flink does. */
final class OpenSessions {
    /** Each session's last millisecond, by its first. */
    private final TreeMap<Long, Long> sessions = new TreeMap<>();

    /**
     * Merges a part with the sessions that it touches, unless it is late: that is, closed by itself
     * and touching none.
     *
     * @return whether the part was taken
     */
    boolean add(long first, long last, long closedThrough) {
        long from = first;
        long to = last;
        for (Map.Entry<Long, Long> touched = sessions.floorEntry(to + 1);
                touched != null && touched.getValue() + 1 >= from;
                touched = sessions.floorEntry(to + 1)) {
            from = Math.min(from, touched.getKey());
            to = Math.max(to, touched.getValue());
            sessions.remove(touched.getKey());
        }
        if (to <= closedThrough) {
            return false;
        }
        sessions.put(from, to);
        return true;
    }
}

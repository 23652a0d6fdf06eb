package io.flinkgpu.operators.window;

import java.util.Map;
import java.util.TreeMap;

/**
 * The bounds of one key's open sessions, for replaying its rows one by one as Flink processes them.
 */
final class OpenSessions {
    /** Each session's last millisecond, by its first. */
    private final TreeMap<Long, Long> sessions = new TreeMap<>();

    /**
     * Merges a part with the sessions that it touches, unless it is late. It is late if its own end
     * has passed and it touches no open session.
     *
     * @return false if the part is late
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

package io.flinkgpu.operators.runtime;

import java.io.Serializable;
import org.apache.flink.annotation.Internal;

/**
 * A rule that says when an operator's results depend on whether a row arrives before or after a
 * watermark. An operator that collects batches lets a row overtake a watermark only if no
 * downstream rule says that this makes a difference.
 *
 * @see LatenessRules
 */
@Internal
public interface Lateness extends Serializable {
    /**
     * Returns whether a row's outcome may differ if it arrives before the held watermark instead of
     * after it.
     *
     * @param time the row's event time
     * @param passed the last watermark that has been forwarded
     * @param held a later watermark that arrived before the row, and has not been forwarded
     */
    boolean outcomeMayDiffer(long time, long passed, long held);

    /** The rules that need nothing but a row's time. */
    enum Standard implements Lateness {
        /** A row is late once the watermark has reached its time. */
        AT_WATERMARK {
            @Override
            public boolean outcomeMayDiffer(long time, long passed, long held) {
                return time <= held;
            }
        },
        /**
         * For session windows, where a row one millisecond after the watermark would still merge
         * with a session that the watermark closes.
         */
        SESSIONS {
            @Override
            public boolean outcomeMayDiffer(long time, long passed, long held) {
                return time <= held || time - 1 == held;
            }
        },
        /**
         * For a user's DataStream operator, which may read the current watermark. No row overtakes
         * a watermark of a stock input. The rule does not reach upstream of a shuffle, where
         * Flink's own order depends on timing.
         */
        INPUT_WATERMARKS {
            @Override
            public boolean outcomeMayDiffer(long time, long passed, long held) {
                return true;
            }
        },
        /**
         * For an operator that reads the watermark itself, or whose event time is computed only
         * downstream. No row overtakes any watermark.
         */
        EVERY_WATERMARK {
            @Override
            public boolean outcomeMayDiffer(long time, long passed, long held) {
                return true;
            }
        }
    }
}

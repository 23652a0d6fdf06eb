package io.flinkgpu.operators.runtime;

import java.io.Serializable;
import org.apache.flink.annotation.Internal;

/**
 * How an operator's results depend on the watermark that a row arrives behind. Operators that
 * collect batches let rows overtake a watermark wherever no {@code Lateness} downstream objects.
 *
 * @see LatenessRules
 */
@Internal
public interface Lateness extends Serializable {
    /**
     * Whether a row's outcome may differ behind two watermarks.
     *
     * @param time the row's event time
     * @param passed the watermark that has gone downstream
     * @param held a later one that arrived before the row
     */
    boolean differs(long time, long passed, long held);

    /** The rules that need nothing but a row's time. */
    enum Standard implements Lateness {
        /** A row is late once the watermark has reached its time. */
        AT_WATERMARK {
            @Override
            public boolean differs(long time, long passed, long held) {
                return time <= held;
            }
        },
        /** A row just after the watermark would still touch a session that this has closed. */
        SESSIONS {
            @Override
            public boolean differs(long time, long passed, long held) {
                return time <= held || time - 1 == held;
            }
        },
        /**
         * A user's DataStream operator may read the watermark. It sees each watermark of a stock
         * input in its place, unless a shuffle lies between, where Flink's order depends on timing.
         */
        INPUT_WATERMARKS {
            @Override
            public boolean differs(long time, long passed, long held) {
                return true;
            }
        },
        /** The operator reads the watermark itself, or goes by a time that is computed later. */
        EVERY_WATERMARK {
            @Override
            public boolean differs(long time, long passed, long held) {
                return true;
            }
        }
    }
}

package io.flinkgpu.tools.bench.results;

import java.time.Duration;
import org.apache.flink.annotation.Internal;

/** How long a run must be to give a figure. */
@Internal
public final class Fairness {
    public static final Duration STOCK_TIME = Duration.ofSeconds(10);
    public static final Duration OWN_TIME = Duration.ofSeconds(2);

    /** Those of a run that commits exactly once. */
    public static final int CHECKPOINTS = 10;

    private Fairness() {}

    public static boolean isEnough(Run.Setup setup, Duration time, long checkpoints) {
        return time.compareTo(setup.isStock() ? STOCK_TIME : OWN_TIME) >= 0
                && (!setup.sink().equals(Run.Setup.EXACTLY_ONCE) || checkpoints >= CHECKPOINTS);
    }

    static boolean isFair(Run run) {
        return isEnough(run.setup(), run.time(), run.checkpoints());
    }

    /** What a run needs, in a sentence. */
    static String rule() {
        return String.format(
                "Stock Flink needs %d s and flink-gpu %d s, and an exactly-once run %d"
                        + " checkpoints.",
                STOCK_TIME.toSeconds(), OWN_TIME.toSeconds(), CHECKPOINTS);
    }
}

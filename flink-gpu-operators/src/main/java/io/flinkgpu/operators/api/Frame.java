package io.flinkgpu.operators.api;

import java.time.Duration;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.api.ValidationException;
import org.jspecify.annotations.Nullable;

/**
 * The rows of its key that each row is aggregated {@link KeyedGpuStream#over over}. They end with
 * the row itself, in event time.
 */
@PublicEvolving
public final class Frame {
    final boolean byRows;
    final @Nullable Long preceding;

    private Frame(boolean byRows, @Nullable Long preceding) {
        if (preceding != null && preceding < 0) {
            throw new ValidationException("A frame cannot reach back by " + preceding + ".");
        }
        this.byRows = byRows;
        this.preceding = preceding;
    }

    /** The row, and so many before it. */
    public static Frame rows(long preceding) {
        return new Frame(true, preceding);
    }

    /** The rows of the row's time, and those up to so long before. */
    public static Frame range(Duration preceding) {
        return new Frame(false, preceding.toMillis());
    }

    /** The row, and all before it. */
    public static Frame unboundedRows() {
        return new Frame(true, null);
    }

    /** The rows of the row's time, and all before them. */
    public static Frame unboundedRange() {
        return new Frame(false, null);
    }
}

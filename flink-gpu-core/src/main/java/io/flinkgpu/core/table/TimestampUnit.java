package io.flinkgpu.core.table;

import java.time.Instant;
import java.util.Locale;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/**
 * The unit of the timestamps that users' functions receive, which have 64 bits in Arrow and cuDF.
 */
@Internal
public enum TimestampUnit {
    MILLISECOND(1),
    MICROSECOND(1_000),
    NANOSECOND(1_000_000);

    private static final int NANOS_PER_MILLI = 1_000_000;

    private final int perMilli;

    TimestampUnit(int perMilli) {
        this.perMilli = perMilli;
    }

    /** Returns the coarsest unit that keeps all fractional digits of a timestamp type. */
    public static TimestampUnit of(LogicalType type) {
        int precision = LogicalTypeChecks.getPrecision(type);
        return precision <= 3 ? MILLISECOND : precision <= 6 ? MICROSECOND : NANOSECOND;
    }

    public int perMilli() {
        return perMilli;
    }

    public int nanos() {
        return NANOS_PER_MILLI / perMilli;
    }

    /** Returns the most milliseconds before or after 1970 that fit into 64 bits in this unit. */
    public long maxMillis() {
        return Long.MAX_VALUE / perMilli - 1;
    }

    /** Returns the exception to throw for a timestamp beyond {@link #maxMillis}. */
    public IllegalArgumentException outOfRange(long millis) {
        return new IllegalArgumentException(
                String.format(
                        "The timestamp %s is outside the range of 64-bit %ss. Declare the argument"
                                + " with fewer digits, such as TIMESTAMP(6).",
                        Instant.ofEpochMilli(millis), name().toLowerCase(Locale.ROOT)));
    }
}

package io.flinkgpu.core.table;

import java.time.Instant;
import java.util.Locale;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** The unit in which functions get a timestamp, since Arrow and cuDF have 64 bits for one. */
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

    /** The coarsest that has all digits of the type. */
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

    /** The most whole milliseconds, before or after 1970, that this unit can count. */
    public long maxMillis() {
        return Long.MAX_VALUE / perMilli - 1;
    }

    /** The error for a timestamp beyond {@link #maxMillis}. */
    public IllegalArgumentException outOfRange(long millis) {
        return new IllegalArgumentException(
                String.format(
                        "The timestamp %s is outside the range of 64-bit %ss. Declare the argument"
                                + " with fewer digits, such as TIMESTAMP(6).",
                        Instant.ofEpochMilli(millis), name().toLowerCase(Locale.ROOT)));
    }
}

package io.flinkgpu.core.expr;

import java.math.BigInteger;
import java.time.ZoneId;
import java.time.ZoneOffset;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.DateType;
import org.apache.flink.table.types.logical.LocalZonedTimestampType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.TimestampType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/** Builds expressions on dates and times. Milliseconds and days count from 1970, as BIGINTs. */
@Internal
public final class TimeExprs {
    public static final long DAY_MILLIS = 86_400_000;

    private TimeExprs() {}

    public static Expr now() {
        return Exprs.call(Op.NOW, Exprs.BIGINT);
    }

    public static Expr timestamp(Expr millis, LogicalType type) {
        return Exprs.call(Op.FROM_EPOCH_MILLIS, type, millis);
    }

    public static Expr nanos(Expr timestamp) {
        return Exprs.call(Op.NANO_OF_MILLI, Exprs.INT, timestamp);
    }

    /** Returns the milliseconds since 1970 of a DATE or a timestamp. */
    public static Expr millis(Expr time) {
        return time.type() instanceof DateType
                ? times(asLong(time), DAY_MILLIS)
                : Exprs.epochMillis(time);
    }

    /** Returns the number by which Flink represents a DATE, a TIME or an interval, as a BIGINT. */
    public static Expr asLong(Expr value) {
        return Exprs.cast(value, Exprs.BIGINT);
    }

    /**
     * Returns the DATE or TIME that a number represents. This is the inverse of {@link #asLong}.
     */
    public static Expr fromLong(Expr number, LogicalType type) {
        return Exprs.cast(Exprs.cast(number, Exprs.INT), type);
    }

    /** Converts milliseconds to days, rounding down also before 1970. */
    public static Expr days(Expr millis) {
        return dividedBy(floor(millis, DAY_MILLIS), DAY_MILLIS);
    }

    public static Expr addMonths(Expr days, Expr months) {
        return Exprs.call(Op.ADD_MONTHS, Exprs.BIGINT, days, months);
    }

    /**
     * Adds an interval to a DATE or a timestamp, and returns a timestamp of {@code type}.
     *
     * @param months whether {@code amount} counts months, and not milliseconds
     */
    public static Expr addInterval(Expr start, Expr amount, boolean months, LogicalType type) {
        return Exprs.let(
                start,
                time -> {
                    Expr sum =
                            months
                                    ? Exprs.arithmetic(
                                            Op.ADD,
                                            times(
                                                    addMonths(days(millis(time)), amount),
                                                    DAY_MILLIS),
                                            floorMod(millis(time), DAY_MILLIS))
                                    : Exprs.arithmetic(Op.ADD, millis(time), amount);
                    return Exprs.call(
                            Op.WITH_NANOS,
                            type,
                            sum,
                            time.type() instanceof DateType ? Exprs.literal(0) : nanos(time));
                });
    }

    public static Expr zone(ZoneId zone) {
        return Exprs.literal(zone.getId());
    }

    /** Converts a TIMESTAMP_LTZ to the TIMESTAMP that the zone's clocks show at that instant. */
    public static Expr toLocal(Expr instant, ZoneId zone) {
        return shift(
                Op.TO_LOCAL,
                instant,
                zone,
                new TimestampType(LogicalTypeChecks.getPrecision(instant.type())));
    }

    public static Expr fromLocal(Expr local, ZoneId zone) {
        return shift(
                Op.FROM_LOCAL,
                local,
                zone,
                new LocalZonedTimestampType(LogicalTypeChecks.getPrecision(local.type())));
    }

    private static Expr shift(Op op, Expr time, ZoneId zone, LogicalType type) {
        return isUtc(zone) ? Exprs.cast(time, type) : Exprs.call(op, type, time, zone(zone));
    }

    public static boolean isUtc(ZoneId zone) {
        return zone.normalized().equals(ZoneOffset.UTC);
    }

    public static Expr plus(Expr value, long amount) {
        return Exprs.arithmetic(Op.ADD, value, Exprs.literal(amount));
    }

    public static Expr times(Expr value, long factor) {
        return Exprs.arithmetic(Op.MULTIPLY, value, Exprs.literal(factor));
    }

    /** Divides by a constant and rounds toward zero, as Java's integer division does. */
    public static Expr dividedBy(Expr value, long divisor) {
        return Exprs.arithmetic(Op.DIVIDE, value, Exprs.literal(divisor));
    }

    /** Returns the remainder of a division by a constant. It has the value's sign, as in Java. */
    public static Expr remainder(Expr value, long divisor) {
        return Exprs.arithmetic(Op.MODULO, value, Exprs.literal(divisor));
    }

    public static Expr floorMod(Expr value, long unit) {
        return Exprs.call(
                Op.FLOOR_MOD, Exprs.BIGINT, Exprs.cast(value, Exprs.BIGINT), Exprs.literal(unit));
    }

    /** Returns the greatest multiple of the unit that is not above the value. */
    public static Expr floor(Expr value, long unit) {
        return Exprs.let(
                value, bound -> Exprs.arithmetic(Op.SUBTRACT, bound, floorMod(bound, unit)));
    }

    /** Casts a timestamp to another precision, and cuts off its fraction as Flink does. */
    public static Expr truncated(Expr timestamp, LogicalType to) {
        int digits = LogicalTypeChecks.getPrecision(to);
        if (LogicalTypeChecks.getPrecision(timestamp.type()) <= digits) {
            return Exprs.cast(timestamp, to);
        }
        return Exprs.let(
                timestamp,
                time -> {
                    Expr millis = Exprs.epochMillis(time);
                    Expr nanos = nanos(time);
                    Expr cut =
                            Exprs.call(
                                    Op.WITH_NANOS,
                                    to,
                                    towardZero(millis, powerOfTen(3 - digits)),
                                    Exprs.cast(
                                            towardZero(nanos, powerOfTen(9 - digits)), Exprs.INT));
                    // Flink counts the digits of the fraction without its leading zeros.
                    Expr fraction =
                            Exprs.arithmetic(
                                    Op.ADD, times(floorMod(millis, 1000), 1_000_000), nanos);
                    return new Expr.Case(
                            Exprs.compare(Op.LESS, fraction, Exprs.literal(powerOfTen(digits))),
                            Exprs.cast(time, to),
                            cut);
                });
    }

    /** Rounds a number toward zero to a multiple of the unit. */
    public static Expr towardZero(Expr number, long unit) {
        return times(dividedBy(number, unit), unit);
    }

    /** Returns 10 to the power of the exponent, or 1 if the exponent is negative. */
    public static long powerOfTen(int exponent) {
        return BigInteger.TEN.pow(Math.max(0, exponent)).longValue();
    }
}

package io.flinkgpu.udf.substrait.function;

import static io.flinkgpu.core.expr.TimeExprs.DAY_MILLIS;
import static io.flinkgpu.core.expr.TimeExprs.dividedBy;
import static io.flinkgpu.core.expr.TimeExprs.floorMod;
import static java.util.Objects.requireNonNull;
import static org.apache.flink.table.types.logical.LogicalTypeFamily.TIMESTAMP;

import io.flinkgpu.core.expr.DateUnit;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.expr.TimeExprs;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import java.time.DateTimeException;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.SortedSet;
import java.util.TreeSet;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.table.types.logical.DateType;
import org.apache.flink.table.types.logical.LocalZonedTimestampType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.TimeType;
import org.apache.flink.table.types.logical.TimestampType;
import org.apache.flink.table.types.logical.utils.LogicalTypeChecks;

/**
 * Translates Substrait's date and time functions. Unlike Flink's, they round down before 1970 too.
 * An instant is read in UTC unless the call gives a time zone.
 */
final class SubstraitDateTimes {
    /** The components of {@code extract} that count from 1, or from 0 if the call says ZERO. */
    private static final Map<String, DateUnit> INDEXED =
            Map.of(
                    "QUARTER",
                    DateUnit.QUARTER,
                    "MONTH",
                    DateUnit.MONTH,
                    "DAY",
                    DateUnit.DAY,
                    "DAY_OF_YEAR",
                    DateUnit.DOY,
                    "MONDAY_DAY_OF_WEEK",
                    DateUnit.ISODOW,
                    "SUNDAY_DAY_OF_WEEK",
                    DateUnit.DOW,
                    "ISO_WEEK",
                    DateUnit.WEEK);

    private static final Map<String, DateUnit> YEARS =
            Map.of("YEAR", DateUnit.YEAR, "ISO_YEAR", DateUnit.ISOYEAR);

    /**
     * The components of a time of day, each with the length in milliseconds of the next larger unit
     * and of its own.
     */
    private static final Map<String, List<Long>> OF_DAY =
            Map.of(
                    "HOUR",
                    List.of(DAY_MILLIS, 3_600_000L),
                    "MINUTE",
                    List.of(3_600_000L, 60_000L),
                    "SECOND",
                    List.of(60_000L, 1000L),
                    "MILLISECOND",
                    List.of(1000L, 1L));

    private static final SortedSet<String> COMPONENTS =
            Stream.of(INDEXED.keySet(), YEARS.keySet(), OF_DAY.keySet(), Set.of("UNIX_TIME"))
                    .flatMap(Set::stream)
                    .collect(Collectors.toCollection(TreeSet::new));

    static final List<StandardFunction<Expr>> ALL =
            List.of(
                    new StandardFunction<>(
                            "extract",
                            String.join(", ", COMPONENTS) + ". Any zone is constant",
                            call ->
                                    extract(
                                            call,
                                            call.keyword(COMPONENTS)
                                                    .orElseThrow(
                                                            () ->
                                                                    InvalidPlanException.of(
                                                                            "`extract` needs a"
                                                                                + " component, such"
                                                                                + " as YEAR.")))),
                    new StandardFunction<>(
                            "local_timestamp",
                            "The zone is constant",
                            call -> {
                                call.require(
                                        call.values(2).get(0).type()
                                                instanceof LocalZonedTimestampType);
                                return TimeExprs.toLocal(call.values(2).get(0), zone(call));
                            }),
                    new StandardFunction<>(
                            "assume_timezone",
                            "The zone is constant",
                            call -> {
                                Expr local = call.values(2).get(0);
                                call.require(
                                        local.type() instanceof TimestampType
                                                || local.type() instanceof DateType);
                                return TimeExprs.fromLocal(
                                        local.type() instanceof DateType
                                                ? cast(local, new TimestampType(0))
                                                : local,
                                        zone(call));
                            }));

    private SubstraitDateTimes() {}

    private static ZoneId zone(SubstraitCall call) {
        String name = call.constant(1, String.class);
        try {
            return ZoneId.of(name);
        } catch (DateTimeException e) {
            throw InvalidPlanException.of("There is no time zone '%s'.", name);
        }
    }

    /**
     * Returns TIMESTAMP of the same precision for a TIMESTAMP_LTZ, and any other type unchanged.
     */
    static LogicalType local(LogicalType type) {
        return type instanceof LocalZonedTimestampType instant
                ? new TimestampType(instant.getPrecision())
                : type;
    }

    static Expr extract(SubstraitCall call, String component) {
        List<Expr> values = call.values(1, 2);
        Expr time = values.get(0);
        boolean ofDay = time.type() instanceof TimeType;
        call.require(
                time.type().is(LogicalTypeFamily.DATETIME)
                        && (!ofDay || OF_DAY.containsKey(component))
                        && (values.size() == 1 || time.type() instanceof LocalZonedTimestampType));
        ZoneId zone = values.size() == 1 ? ZoneOffset.UTC : zone(call);
        if (component.equals("UNIX_TIME")) {
            return dividedBy(TimeExprs.floor(TimeExprs.millis(time), 1000), 1000);
        }
        Expr millis =
                ofDay
                        ? TimeExprs.asLong(time)
                        : TimeExprs.millis(
                                values.size() == 1 ? time : TimeExprs.toLocal(time, zone));
        List<Long> units = OF_DAY.get(component);
        if (units != null) {
            return dividedBy(floorMod(millis, units.get(0)), units.get(1));
        }
        DateUnit unit = requireNonNull(INDEXED.getOrDefault(component, YEARS.get(component)));
        Expr field =
                Exprs.call(Op.DATE_FIELD, Exprs.BIGINT, TimeExprs.days(millis), unit.literal());
        return INDEXED.containsKey(component)
                        && call.keyword(Set.of("ONE", "ZERO")).equals(Optional.of("ZERO"))
                ? TimeExprs.plus(field, -1)
                : field;
    }

    /**
     * Translates the addition of a constant interval to a date or a timestamp, or its subtraction
     * if not {@code later}.
     */
    static Expr shift(SubstraitCall call, boolean later) {
        Expr start = call.values(2).get(0);
        LogicalType interval = call.values(2).get(1).type();
        call.require(
                !(start.type() instanceof TimeType) && interval.is(LogicalTypeFamily.INTERVAL));
        boolean months = interval.is(LogicalTypeRoot.INTERVAL_YEAR_MONTH);
        long amount = call.constant(1, Number.class).longValue() * (later ? 1 : -1);
        // The result has at least three fractional digits, since a date has none and the interval
        // may have milliseconds.
        int digits =
                Math.max(
                        3,
                        start.type() instanceof DateType
                                ? 0
                                : LogicalTypeChecks.getPrecision(start.type()));
        Expr sum =
                TimeExprs.addInterval(
                        start,
                        months ? Exprs.literal((int) amount) : Exprs.literal(amount),
                        months,
                        start.type() instanceof LocalZonedTimestampType
                                ? new LocalZonedTimestampType(digits)
                                : new TimestampType(digits));
        return call.output().isEmpty()
                        && start.type() instanceof DateType
                        && (months || amount % DAY_MILLIS == 0)
                ? cast(sum, start.type())
                : sum;
    }

    /** Casts a timestamp to any date-time type, or a date to a timestamp. */
    static Expr cast(Expr value, LogicalType to) {
        if (to instanceof DateType) {
            return TimeExprs.fromLong(TimeExprs.days(TimeExprs.millis(value)), to);
        } else if (to instanceof TimeType) {
            return TimeExprs.fromLong(floorMod(TimeExprs.millis(value), DAY_MILLIS), to);
        } else if (!value.type().is(TIMESTAMP)) {
            return TimeExprs.timestamp(TimeExprs.millis(value), to);
        }
        int digits = LogicalTypeChecks.getPrecision(to);
        return LogicalTypeChecks.getPrecision(value.type()) <= digits
                ? Exprs.cast(value, to)
                : Exprs.let(
                        value,
                        time ->
                                Exprs.call(
                                        Op.WITH_NANOS,
                                        to,
                                        TimeExprs.floor(
                                                TimeExprs.millis(time),
                                                TimeExprs.powerOfTen(3 - digits)),
                                        Exprs.cast(
                                                TimeExprs.towardZero(
                                                        TimeExprs.nanos(time),
                                                        TimeExprs.powerOfTen(9 - digits)),
                                                Exprs.INT)));
    }
}

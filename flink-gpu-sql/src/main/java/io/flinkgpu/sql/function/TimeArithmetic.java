package io.flinkgpu.sql.function;

import static io.flinkgpu.core.expr.Exprs.BIGINT;
import static io.flinkgpu.core.expr.Exprs.INT;
import static io.flinkgpu.core.expr.TimeExprs.DAY_MILLIS;
import static io.flinkgpu.core.expr.TimeExprs.addMonths;
import static io.flinkgpu.core.expr.TimeExprs.asLong;
import static io.flinkgpu.core.expr.TimeExprs.dividedBy;
import static io.flinkgpu.core.expr.TimeExprs.fromLong;
import static io.flinkgpu.core.expr.TimeExprs.millis;
import static io.flinkgpu.core.expr.TimeExprs.nanos;
import static io.flinkgpu.core.expr.TimeExprs.remainder;
import static io.flinkgpu.core.expr.TimeExprs.times;

import io.flinkgpu.core.expr.DateUnit;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.expr.TimeExprs;
import io.flinkgpu.sql.SqlTypes;
import java.util.Arrays;
import java.util.Map;
import java.util.Optional;
import org.apache.flink.table.types.logical.DateType;
import org.apache.flink.table.types.logical.LocalZonedTimestampType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.TimeType;
import org.apache.flink.table.types.logical.TimestampType;
import org.apache.flink.table.types.logical.YearMonthIntervalType;

/**
 * Translates EXTRACT, FLOOR and CEIL of times, and their sums and differences. Where Flink divides
 * milliseconds toward zero, and so is a day off before 1970, this class does too.
 */
final class TimeArithmetic {
    private static final Map<String, Long> MILLIS =
            Map.of(
                    "MILLISECOND",
                    1L,
                    "SECOND",
                    1000L,
                    "MINUTE",
                    60_000L,
                    "HOUR",
                    3_600_000L,
                    "DAY",
                    DAY_MILLIS,
                    "WEEK",
                    7 * DAY_MILLIS);
    private static final Map<String, String> NEXT_LARGER_UNIT =
            Map.of("MILLISECOND", "SECOND", "SECOND", "MINUTE", "MINUTE", "HOUR", "HOUR", "DAY");
    private static final Map<String, Long> MONTHS = Map.of("MONTH", 1L, "QUARTER", 3L, "YEAR", 12L);

    private TimeArithmetic() {}

    private static <T> T unit(Map<String, T> units, String name) {
        T value = units.get(name);
        if (value == null) {
            throw new UnsupportedOperationException(
                    "the GPU does not support it with the unit " + name);
        }
        return value;
    }

    private static Optional<DateUnit> dateUnit(String name) {
        return Arrays.stream(DateUnit.values()).filter(each -> each.name().equals(name)).findAny();
    }

    private static Expr offset(SqlCall call, Expr millis, LogicalType type) {
        return type instanceof LocalZonedTimestampType && !TimeExprs.isUtc(call.zone())
                ? Exprs.call(Op.ZONE_OFFSET, BIGINT, millis, TimeExprs.zone(call.zone()))
                : Exprs.literal(0L);
    }

    static Expr extract(SqlCall call) {
        String unit = call.keyword(0).orElseThrow();
        Optional<DateUnit> ofDate = dateUnit(unit);
        LogicalType type = call.typeOf(1);
        if (type instanceof DateType && (ofDate.isPresent() || unit.equals("EPOCH"))) {
            Expr days = asLong(call.value(1));
            return ofDate.map(field -> Exprs.call(Op.DATE_FIELD, BIGINT, days, field.literal()))
                    .orElse(times(days, DAY_MILLIS / 1000));
        } else if (type instanceof YearMonthIntervalType) {
            call.requireTypes(unit.equals("YEAR") || unit.equals("MONTH"));
            return unit.equals("YEAR")
                    ? dividedBy(call.value(1), 12)
                    : remainder(call.value(1), 12);
        } else if (!type.is(LogicalTypeFamily.TIMESTAMP)) {
            call.requireTypes(
                    type.isAnyOf(
                            LogicalTypeRoot.DATE,
                            LogicalTypeRoot.TIME_WITHOUT_TIME_ZONE,
                            LogicalTypeRoot.INTERVAL_DAY_TIME));
            return unit.equals("DAY") && !(type instanceof TimeType)
                    ? dividedBy(call.value(1), DAY_MILLIS)
                    : partOfDay(asLong(call.value(1)), unit);
        }
        return Exprs.let(
                call.value(1),
                time -> {
                    Expr local =
                            Exprs.arithmetic(
                                    Op.ADD, millis(time), offset(call, millis(time), type));
                    if (ofDate.isPresent()) {
                        return Exprs.call(
                                Op.DATE_FIELD,
                                BIGINT,
                                dividedBy(local, DAY_MILLIS),
                                ofDate.get().literal());
                    }
                    return switch (unit) {
                        case "EPOCH" -> dividedBy(local, 1000);
                        case "MICROSECOND" ->
                                Exprs.arithmetic(
                                        Op.ADD,
                                        times(remainder(local, 1000), 1000),
                                        dividedBy(nanos(time), 1000));
                        case "NANOSECOND" ->
                                Exprs.arithmetic(
                                        Op.ADD,
                                        times(remainder(local, 1000), 1_000_000),
                                        nanos(time));
                        default -> partOfDay(local, unit);
                    };
                });
    }

    private static Expr partOfDay(Expr millis, String unit) {
        return dividedBy(
                remainder(millis, unit(MILLIS, unit(NEXT_LARGER_UNIT, unit))), unit(MILLIS, unit));
    }

    /** Translates {@code FLOOR(t TO unit)}, or CEIL if {@code up} is set. */
    static Expr round(SqlCall call, boolean up) {
        String unit = call.keyword(1).orElseThrow();
        LogicalType type = SqlTypes.of(call.typeOf(0));
        Optional<Expr> ofDate =
                dateUnit(unit)
                        .filter(each -> each.compareTo(DateUnit.DAY) <= 0)
                        .map(DateUnit::literal);
        Op op = up ? Op.DATE_CEIL : Op.DATE_FLOOR;
        if (type instanceof DateType) {
            return ofDate.isEmpty()
                    ? call.value(0)
                    : fromLong(Exprs.call(op, BIGINT, asLong(call.value(0)), ofDate.get()), type);
        } else if (type instanceof TimeType) {
            call.requireTypes(ofDate.isEmpty());
            return fromLong(roundMillis(asLong(call.value(0)), unit, up), type);
        }
        call.requireTypes(type.is(LogicalTypeFamily.TIMESTAMP));
        return Exprs.let(
                call.value(0),
                time ->
                        Exprs.let(
                                offset(call, millis(time), type),
                                offset -> {
                                    Expr local = Exprs.arithmetic(Op.ADD, millis(time), offset);
                                    if (up
                                            && unit.equals("MILLISECOND")
                                            && type instanceof TimestampType) {
                                        local =
                                                Exprs.arithmetic(
                                                        Op.ADD,
                                                        local,
                                                        dividedBy(
                                                                TimeExprs.plus(
                                                                        nanos(time), 999_999),
                                                                1_000_000));
                                    }
                                    Expr rounded =
                                            ofDate.isEmpty() || unit.equals("DAY")
                                                    ? roundMillis(local, unit, up)
                                                    : times(
                                                            Exprs.call(
                                                                    op,
                                                                    BIGINT,
                                                                    dividedBy(local, DAY_MILLIS),
                                                                    ofDate.get()),
                                                            DAY_MILLIS);
                                    return TimeExprs.timestamp(
                                            Exprs.arithmetic(Op.SUBTRACT, rounded, offset), type);
                                }));
    }

    private static Expr roundMillis(Expr millis, String unit, boolean up) {
        long length = unit(MILLIS, unit);
        return TimeExprs.floor(up ? TimeExprs.plus(millis, length - 1) : millis, length);
    }

    /**
     * Translates a time plus or minus an interval, or the difference of two times, which is an
     * interval. Neither takes time zones into account.
     */
    static Expr plusOrMinus(SqlCall call, boolean plus) {
        LogicalType type = call.type();
        if (call.typeOf(1).is(LogicalTypeFamily.DATETIME)) {
            return between(call, 0, call.resultType() instanceof YearMonthIntervalType);
        }
        boolean months = call.typeOf(1) instanceof YearMonthIntervalType;
        Expr amount = plus ? call.value(1) : Exprs.negate(call.value(1));
        Expr start = call.value(0);
        if (start.type() instanceof TimeType) {
            call.requireTypes(!months);
            Expr sum =
                    Exprs.arithmetic(
                            Op.ADD,
                            TimeExprs.plus(asLong(start), DAY_MILLIS),
                            remainder(amount, DAY_MILLIS));
            return fromLong(remainder(sum, DAY_MILLIS), type);
        } else if (type instanceof DateType) {
            return fromLong(
                    months
                            ? addMonths(asLong(start), amount)
                            : Exprs.arithmetic(
                                    Op.ADD, asLong(start), dividedBy(amount, DAY_MILLIS)),
                    type);
        }
        return TimeExprs.addInterval(start, amount, months, type);
    }

    /** Returns the operand at {@code first} minus the next one, in months or in milliseconds. */
    private static Expr between(SqlCall call, int first, boolean months) {
        LogicalType one = call.typeOf(first);
        LogicalType other = call.typeOf(first + 1);
        call.requireTypes(
                !(one instanceof TimeType)
                        && !(other instanceof TimeType)
                        && one instanceof LocalZonedTimestampType
                                == other instanceof LocalZonedTimestampType);
        Expr to = millis(call.value(first));
        Expr from = millis(call.value(first + 1));
        return months
                ? Exprs.call(Op.MONTHS_BETWEEN, INT, to, from)
                : Exprs.arithmetic(Op.SUBTRACT, to, from);
    }

    /**
     * Translates the Table API's TIMESTAMPDIFF. The planner has already turned SQL's into a
     * subtraction and a division.
     */
    static Expr difference(SqlCall call) {
        String unit = call.keyword(0).orElseThrow();
        boolean months = MONTHS.containsKey(unit);
        return Exprs.cast(
                dividedBy(between(call, 1, months), unit(months ? MONTHS : MILLIS, unit)), INT);
    }
}

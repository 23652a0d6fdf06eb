package io.flinkgpu.udf.substrait;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.TimeExprs;
import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import io.substrait.proto.Expression.Literal;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.time.DateTimeException;
import java.time.Duration;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.ZoneOffset;
import java.util.Optional;
import org.apache.flink.table.types.logical.DayTimeIntervalType;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LocalZonedTimestampType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.TimestampType;
import org.apache.flink.table.types.logical.YearMonthIntervalType;

/** Translates Substrait's literals into constant expressions. */
final class SubstraitLiterals {
    private static final int DECIMAL_BYTES = 16;
    private static final int NANOSECONDS = 9;

    private SubstraitLiterals() {}

    @SuppressWarnings("deprecation") // Producers still write these.
    static Expr of(Literal literal, SubstraitTypes types) {
        SubstraitTypes.checkVariation(
                literal.getLiteralTypeCase(), literal.getTypeVariationReference());
        try {
            return switch (literal.getLiteralTypeCase()) {
                case NULL -> Exprs.nullOf(types.of(literal.getNull()));
                case BOOLEAN -> Exprs.literal(literal.getBoolean());
                case I8 -> Exprs.literal(BigInteger.valueOf(literal.getI8()).byteValueExact());
                case I16 -> Exprs.literal(BigInteger.valueOf(literal.getI16()).shortValueExact());
                case I32 -> Exprs.literal(literal.getI32());
                case I64 -> Exprs.literal(literal.getI64());
                case FP32 -> Exprs.literal(literal.getFp32());
                case FP64 -> Exprs.literal(literal.getFp64());
                case DECIMAL -> decimal(literal.getDecimal());
                case STRING -> Exprs.literal(literal.getString());
                case FIXED_CHAR -> Exprs.literal(literal.getFixedChar());
                case VAR_CHAR -> Exprs.literal(literal.getVarChar().getValue());
                case BINARY ->
                        new Expr.Literal(literal.getBinary().toByteArray(), SubstraitTypes.BYTES);
                case FIXED_BINARY ->
                        new Expr.Literal(
                                literal.getFixedBinary().toByteArray(), SubstraitTypes.BYTES);
                case DATE -> Exprs.literal(LocalDate.ofEpochDay(literal.getDate()));
                case TIME -> time(literal.getTime(), SubstraitTypes.MICROSECONDS);
                case PRECISION_TIME ->
                        time(
                                literal.getPrecisionTime().getValue(),
                                literal.getPrecisionTime().getPrecision());
                case TIMESTAMP -> local(literal.getTimestamp(), SubstraitTypes.MICROSECONDS);
                case PRECISION_TIMESTAMP ->
                        local(
                                literal.getPrecisionTimestamp().getValue(),
                                literal.getPrecisionTimestamp().getPrecision());
                case TIMESTAMP_TZ -> instant(literal.getTimestampTz(), SubstraitTypes.MICROSECONDS);
                case PRECISION_TIMESTAMP_TZ ->
                        instant(
                                literal.getPrecisionTimestampTz().getValue(),
                                literal.getPrecisionTimestampTz().getPrecision());
                case INTERVAL_YEAR_TO_MONTH, INTERVAL_DAY_TO_SECOND ->
                        throw InvalidPlanException.of(
                                "An interval can only be added to a date or a timestamp, or"
                                        + " subtracted from one.");
                default ->
                        throw InvalidPlanException.of(
                                "flink-gpu has no literal of the kind %s.",
                                InvalidPlanException.nameOf(literal.getLiteralTypeCase()));
            };
        } catch (ArithmeticException | DateTimeException e) {
            throw outOfRange(literal);
        }
    }

    /**
     * Translates an interval literal, or returns empty for any other literal. The result has an
     * interval type, and its value is the months as an int or the milliseconds as a long.
     */
    @SuppressWarnings("deprecation")
    static Optional<Expr> interval(Literal literal) {
        try {
            if (literal.hasIntervalYearToMonth()) {
                Literal.IntervalYearToMonth length = literal.getIntervalYearToMonth();
                return Optional.of(
                        new Expr.Literal(
                                Math.toIntExact(length.getYears() * 12L + length.getMonths()),
                                new YearMonthIntervalType(
                                        YearMonthIntervalType.YearMonthResolution.YEAR_TO_MONTH)));
            } else if (!literal.hasIntervalDayToSecond()) {
                return Optional.empty();
            }
            Literal.IntervalDayToSecond length = literal.getIntervalDayToSecond();
            long millis =
                    Duration.ofDays(length.getDays())
                            .plusSeconds(length.getSeconds())
                            .plusMillis(
                                    length.hasMicroseconds()
                                            ? millis(
                                                    length.getMicroseconds(),
                                                    SubstraitTypes.MICROSECONDS)
                                            : millis(length.getSubseconds(), length.getPrecision()))
                            .toMillis();
            return Optional.of(
                    new Expr.Literal(
                            millis,
                            new DayTimeIntervalType(
                                    DayTimeIntervalType.DayTimeResolution.DAY_TO_SECOND)));
        } catch (ArithmeticException e) {
            throw outOfRange(literal);
        }
    }

    private static InvalidPlanException outOfRange(Literal literal) {
        return InvalidPlanException.of(
                "This %s is out of its type's range, or has a finer precision than flink-gpu"
                        + " supports.",
                InvalidPlanException.nameOf(literal.getLiteralTypeCase()));
    }

    private static Expr decimal(Literal.Decimal literal) {
        DecimalType type = new DecimalType(literal.getPrecision(), literal.getScale());
        if (literal.getValue().size() != DECIMAL_BYTES) {
            throw InvalidPlanException.of(
                    "A decimal literal must have %d bytes, but this one has %d.",
                    DECIMAL_BYTES, literal.getValue().size());
        }
        byte[] bigEndian = new byte[DECIMAL_BYTES];
        for (int index = 0; index < DECIMAL_BYTES; index++) {
            bigEndian[index] = literal.getValue().byteAt(DECIMAL_BYTES - 1 - index);
        }
        BigDecimal value = new BigDecimal(new BigInteger(bigEndian), type.getScale());
        if (value.precision() > type.getPrecision()) {
            throw InvalidPlanException.of("The literal %s does not fit %s.", value, type);
        }
        return new Expr.Literal(value, type);
    }

    private static long millis(long count, int digits) {
        if (digits < 0 || digits > NANOSECONDS) {
            throw new ArithmeticException();
        }
        return BigDecimal.valueOf(count, digits).movePointRight(3).longValueExact();
    }

    private static Expr time(long count, int digits) {
        return new Expr.Literal(
                LocalTime.ofNanoOfDay(Math.multiplyExact(millis(count, digits), 1_000_000L)),
                SubstraitTypes.TIME);
    }

    private static Expr local(long count, int digits) {
        LogicalType type = new TimestampType(digits);
        return new Expr.Literal(
                LocalDateTime.ofInstant(sinceEpoch(count, digits), ZoneOffset.UTC), type);
    }

    private static Expr instant(long count, int digits) {
        LogicalType type = new LocalZonedTimestampType(digits);
        return new Expr.Literal(sinceEpoch(count, digits), type);
    }

    private static Instant sinceEpoch(long count, int digits) {
        long perSecond = TimeExprs.powerOfTen(digits);
        Instant instant =
                Instant.ofEpochSecond(
                        Math.floorDiv(count, perSecond),
                        Math.floorMod(count, perSecond)
                                * TimeExprs.powerOfTen(NANOSECONDS - digits));
        // Throws if the milliseconds overflow a long, in which a timestamp stores them.
        var unused = instant.toEpochMilli();
        return instant;
    }
}

package io.flinkgpu.operators.window;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import java.io.Serializable;
import java.time.Duration;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.TimestampType;

/** Windows of one size without gaps, of which one starts at the offset. All in milliseconds. */
@Internal
public record TumblingWindows(long size, long offset) implements Serializable {
    public static TumblingWindows of(Duration size, Duration offset) {
        if (size.toMillis() <= 0
                || Stream.of(size, offset).anyMatch(time -> time.toNanosPart() % 1_000_000 != 0)) {
            throw new ValidationException(
                    String.format(
                            "A window needs a positive size and an offset in whole milliseconds,"
                                    + " but got %s and %s.",
                            size, offset));
        }
        return new TumblingWindows(
                size.toMillis(), Math.floorMod(offset.toMillis(), size.toMillis()));
    }

    /** The last millisecond of the window that holds a time. */
    Expr lastOf(Expr time) {
        Expr elapsed =
                Exprs.call(Op.FLOOR_MOD, Exprs.BIGINT, plus(time, -offset), Exprs.literal(size));
        return plus(Exprs.arithmetic(Op.SUBTRACT, time, elapsed), size - 1);
    }

    Expr start(Expr last) {
        return timestamp(plus(last, 1 - size));
    }

    Expr end(Expr last) {
        return timestamp(plus(last, 1));
    }

    /** The last millisecond of the latest window that a watermark has closed. */
    long closedThrough(long watermark) {
        if (watermark == Long.MAX_VALUE) {
            return watermark;
        }
        long sinceStart = Math.floorMod(Math.floorMod(watermark + 1, size) - offset, size);
        return watermark < Long.MIN_VALUE + sinceStart ? Long.MIN_VALUE : watermark - sinceStart;
    }

    private static Expr plus(Expr time, long millis) {
        return Exprs.arithmetic(Op.ADD, time, Exprs.literal(millis));
    }

    private static Expr timestamp(Expr millis) {
        return Exprs.call(Op.FROM_EPOCH_MILLIS, new TimestampType(3), millis);
    }

    @Override
    public String toString() {
        return "tumbling windows of " + size + " ms at offset " + offset;
    }
}

package io.flinkgpu.operators.api;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.function.FunctionState;
import java.time.Duration;
import java.util.concurrent.TimeUnit;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * Declares the {@link TableState} of a {@link KeyedGpuFunction}: its name, its columns and when its
 * rows expire. Instances are immutable.
 */
@PublicEvolving
public final class TableStateDescriptor {
    private final String name;
    private final RowType columns;

    /** The time to live or the retention, in milliseconds; null if rows do not expire. */
    private final @Nullable Long lifetime;

    private final boolean byEventTime;

    private TableStateDescriptor(
            String name, RowType columns, @Nullable Long lifetime, boolean byEventTime) {
        this.name = name;
        this.columns = columns;
        this.lifetime = lifetime;
        this.byEventTime = byEventTime;
    }

    /**
     * Declares state whose rows stay until the function removes them.
     *
     * @param name the name of the state, which is part of the operator's default uid
     * @param columns the names and types of the columns, in DDL syntax, such as {@code user_id
     *     BIGINT, total DOUBLE}. They must include the stream's keys.
     * @throws ValidationException if the columns cannot be parsed or have an unsupported type
     */
    public static TableStateDescriptor of(String name, String columns) {
        return new TableStateDescriptor(requireNonNull(name), Schemas.parse(columns), null, false);
    }

    /**
     * Returns a descriptor whose rows expire in processing time. Reading a row does not extend its
     * life.
     *
     * @param timeToLive how long a row stays after it was written
     * @throws ValidationException if the time is less than a millisecond, or this descriptor has an
     *     event-time retention
     */
    public TableStateDescriptor withTimeToLive(Duration timeToLive) {
        return expiring("A time to live", timeToLive, false);
    }

    /**
     * Returns a descriptor whose rows expire in event time.
     *
     * @param retention a row expires once the watermark has reached its event time plus this
     *     duration
     * @throws ValidationException if the retention is less than a millisecond, or this descriptor
     *     has a time to live
     */
    public TableStateDescriptor withEventTimeRetention(Duration retention) {
        return expiring("A retention", retention, true);
    }

    private TableStateDescriptor expiring(String what, Duration time, boolean eventTime) {
        if (lifetime != null && eventTime != byEventTime) {
            throw new ValidationException(
                    String.format(
                            "Table state `%s` can have a time to live or an event-time retention,"
                                    + " but not both.",
                            name));
        }
        long millis = TimeUnit.MILLISECONDS.convert(time);
        if (millis <= 0) {
            throw new ValidationException(
                    String.format(
                            "%s must be at least 1 ms, but that of table state `%s` is %s.",
                            what, name, time));
        }
        return new TableStateDescriptor(name, columns, millis, eventTime);
    }

    /**
     * Binds the state to a stream's keys, which must be columns of both the stream and the state.
     */
    FunctionState resolve(RowType input, NamedColumns keys) {
        for (int index = 0; index < keys.names().size(); index++) {
            String key = keys.names().get(index);
            Expr value = keys.expressions().get(index);
            if (!input.getFieldNames().contains(key) || !value.equals(Exprs.column(input, key))) {
                throw new ValidationException(
                        String.format(
                                "process needs keys that are columns of the stream, but got %s."
                                    + " Compute it with select(...) first, and key by its name.",
                                value));
            }
            int column = columns.getFieldIndex(key);
            if (column < 0 || !columns.getTypeAt(column).equals(value.type())) {
                throw new ValidationException(
                        String.format(
                                "Table state `%s` needs the key as a column `%s` %s, but is %s.",
                                name, key, value.type(), columns));
            }
        }
        return new FunctionState(name, columns, keys.names(), lifetime, byEventTime);
    }
}

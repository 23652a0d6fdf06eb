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

/** Declares the {@link TableState} of a function. Immutable. */
@PublicEvolving
public final class TableStateDescriptor {
    private final String name;
    private final RowType columns;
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
     * State whose rows stay until the function removes them.
     *
     * @param name is part of the operator's default uid
     * @param columns as DDL spells them, such as {@code user_id BIGINT, total DOUBLE}. The stream's
     *     keys are among them.
     */
    public static TableStateDescriptor of(String name, String columns) {
        return new TableStateDescriptor(requireNonNull(name), Schemas.parse(columns), null, false);
    }

    /** A row is gone this long after it was written, by the clock. A read does not prolong that. */
    public TableStateDescriptor withTimeToLive(Duration timeToLive) {
        return expiring("A time to live", timeToLive, false);
    }

    /** A row is gone once the watermark has reached its event time plus this. */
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

    /** Checks that the keys are columns both of the stream and of the state. */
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

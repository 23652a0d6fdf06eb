package io.flinkgpu.operators.api;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.api.Expression;
import io.flinkgpu.core.engine.Direction;
import io.flinkgpu.operators.aggregate.Comparables;
import io.flinkgpu.operators.runtime.SortKey;
import java.util.Arrays;
import java.util.List;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.table.types.logical.RowType;

/**
 * A value that ranks rows. As in Flink SQL, NULL is less than all else, unless {@link #nullsFirst}
 * or {@link #nullsLast} follows.
 */
@PublicEvolving
public final class Order {
    private final Expression value;
    private final Direction direction;

    private Order(Expression value, Direction direction) {
        this.value = requireNonNull(value);
        this.direction = direction;
    }

    public static Order ascending(Expression value) {
        return new Order(value, Direction.ASCENDING);
    }

    public static Order descending(Expression value) {
        return new Order(value, Direction.DESCENDING);
    }

    public Order nullsFirst() {
        return new Order(value, new Direction(direction.descending(), false));
    }

    public Order nullsLast() {
        return new Order(value, new Direction(direction.descending(), true));
    }

    static List<SortKey> resolve(RowType input, Order... order) {
        List<SortKey> keys =
                Arrays.stream(order)
                        .map(each -> new SortKey(each.value.resolve(input), each.direction))
                        .toList();
        // A nested value fails now, while the job is built.
        keys.forEach(key -> Comparables.forSorting(key.value()));
        return keys;
    }
}

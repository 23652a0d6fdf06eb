package io.flinkgpu.core.expr;

import java.util.List;
import java.util.stream.Collectors;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.jspecify.annotations.Nullable;

/** The operations of {@link Expr.Call}. Unless it says otherwise, one gives NULL for a NULL. */
@Internal
public enum Op {
    // Two integers, which wrap around at the result's width; two floating-point numbers; or two
    // decimals, which round half up to the result's scale and give NULL beyond its precision.
    ADD("+"),
    SUBTRACT("-"),
    MULTIPLY("*"),
    DIVIDE("/"),
    MODULO("%"),

    // Two values of one kind that is not nested.
    EQUAL("="),
    NOT_EQUAL("<>"),
    LESS("<"),
    LESS_OR_EQUAL("<="),
    GREATER(">"),
    GREATER_OR_EQUAL(">="),

    /** Three-valued. The second argument is not evaluated after FALSE. */
    AND("AND"),
    /** Three-valued. The second argument is not evaluated after TRUE. */
    OR("OR"),
    NOT,
    /** Never NULL. */
    IS_NULL,
    /** Between numbers, except from floating-point to exact; else between types of one layout. */
    CAST,

    /** The row's position in its table, as an INT. */
    ROW_INDEX,
    /** A timestamp's milliseconds since 1970, as a BIGINT. */
    TO_EPOCH_MILLIS,
    FROM_EPOCH_MILLIS,
    /** {@link Math#floorMod} of a BIGINT and a positive one. */
    FLOOR_MOD,
    /**
     * The bits of a FLOAT or DOUBLE as an INT or BIGINT that sorts as {@link Double#compare} does:
     * -0.0 before 0.0, and one NaN after all else.
     */
    TO_ORDERED_BITS,
    FROM_ORDERED_BITS,
    /** A decimal's unscaled value divided by 10^19, toward zero. Sums of these cannot overflow. */
    DECIMAL_HIGH,
    /** The remainder of {@link #DECIMAL_HIGH}. */
    DECIMAL_LOW,
    /** The DECIMAL(38, s) of the unscaled value {@code high * 10^19 + low}; NULL if too large. */
    DECIMAL_JOIN,
    /** Mixes a value into a BIGINT, as {@link KeyHash} defines. Never NULL. */
    HASH;

    private final @Nullable String symbol;

    Op() {
        this.symbol = null;
    }

    Op(String symbol) {
        this.symbol = symbol;
    }

    /** For a comparison: whether it holds where {@code compareTo} gives this. */
    public boolean holdsFor(int order) {
        return switch (this) {
            case EQUAL -> order == 0;
            case NOT_EQUAL -> order != 0;
            case LESS -> order < 0;
            case LESS_OR_EQUAL -> order <= 0;
            case GREATER -> order > 0;
            case GREATER_OR_EQUAL -> order >= 0;
            default -> throw new IllegalStateException(this + " is not a comparison.");
        };
    }

    String describe(List<?> arguments, LogicalType type) {
        return this == CAST
                ? "CAST(" + arguments.get(0) + " AS " + type + ")"
                : describe(arguments);
    }

    /** The call as SQL would spell it. */
    public String describe(List<?> arguments) {
        if (symbol != null) {
            return "(" + arguments.get(0) + " " + symbol + " " + arguments.get(1) + ")";
        }
        return arguments.stream()
                .map(Object::toString)
                .collect(Collectors.joining(", ", name() + "(", ")"));
    }
}

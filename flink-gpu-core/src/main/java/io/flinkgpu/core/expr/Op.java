package io.flinkgpu.core.expr;

import java.text.SimpleDateFormat;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.List;
import java.util.TimeZone;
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
    /** Between numbers, or between types of one layout. */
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
    HASH,
    /** The processing time as a BIGINT, which {@link ExprTrees#atTime} fills in for each batch. */
    NOW,

    /**
     * Fails the job for a row that reaches it, with a constant message and the values of the other
     * arguments.
     */
    FAIL,
    /** The ROW of the arguments, which is never NULL. An operator makes it. */
    ROW,
    /** A ROW's field at a constant index. */
    FIELD,
    /** An ARRAY's element at a position from 1; NULL where it has none. */
    ELEMENT,
    /** A MAP's value for a key of its own type, which is text or an integer. */
    MAP_VALUE,
    /** For the kernel alone: the index of a value in the column that it is read from. */
    LOCATE,

    // The functions, in the order of functions.cuh. Each is Flink's of that name, unless it says
    // otherwise. Counts and positions are INTs. A pattern, path, zone or unit is a constant.

    ABS,
    /** Of a floating-point or decimal number. */
    FLOOR,
    CEIL,
    /** A number, and its digits behind the point. */
    ROUND,
    /** Of DOUBLEs, as are the next two. */
    POWER,
    LN,
    EXP,
    /** The CAST of a number, BYTES, a DATE, a TIME or a TIMESTAMP to STRING. */
    TO_TEXT,
    /** The CAST of a STRING to a BOOLEAN, a number, a DATE, a TIME or a TIMESTAMP. */
    FROM_TEXT,
    TRY_FROM_TEXT,
    CHAR_LENGTH,
    UPPER,
    LOWER,
    /** Text, position and length. */
    SUBSTRING,
    /** Text, and the characters to remove. */
    TRIM_LEFT,
    TRIM_RIGHT,
    /** Appends blanks up to a length. */
    PAD,
    CONCAT,
    REPLACE,
    /** Part, text, and the position to start at. */
    POSITION,
    SPLIT_INDEX,
    /** Text, pattern, and perhaps an escape character. None need be constant. */
    LIKE,
    /** Whether a pattern is found in a text. Unlike Flink's, it finds the empty one. */
    REGEXP,
    /** Text, pattern and a constant group, as has the next. */
    REGEXP_EXTRACT,
    REGEXP_EXTRACT_ALL,
    REGEXP_REPLACE,
    REGEXP_COUNT,
    REGEXP_INSTR,
    /** Text and path, with NULL ON EMPTY and NULL ON ERROR. */
    JSON_VALUE,
    /** What {@link #TO_EPOCH_MILLIS} drops, as an INT. */
    NANO_OF_MILLI,
    /** The timestamp of those two. */
    WITH_NANOS,
    /** The TIMESTAMP of a TIMESTAMP_LTZ in a zone. */
    TO_LOCAL,
    FROM_LOCAL,
    /** What {@link TimeZone} gives for milliseconds and a zone, as a BIGINT. */
    ZONE_OFFSET,
    /** EXTRACT, of days and a {@link DateUnit}. Here and in the next three, days are BIGINTs. */
    DATE_FIELD,
    DATE_FLOOR,
    DATE_CEIL,
    ADD_MONTHS,
    /** The whole months to the first milliseconds from the second. */
    MONTHS_BETWEEN,
    /** A TIMESTAMP by a pattern of {@link DateTimeFormatter}. */
    FORMAT_TIMESTAMP,
    /** Milliseconds by a pattern of {@link SimpleDateFormat}, in a zone. */
    FORMAT_MILLIS,
    /** TO_TIMESTAMP with a pattern. */
    PARSE_TIMESTAMP,
    /** The reverse of {@link #FORMAT_MILLIS}; NULL for a text that does not parse. */
    PARSE_MILLIS,
    /** Of a BIGINT or a STRING. */
    HASH_CODE,
    /** Also the bytes of a STRING or of BYTES. */
    CARDINALITY,
    /** What a number adds to the one of its {@link Moments} that has a constant index. */
    MOMENT,
    /**
     * The sum of some numbers' squared deviations from their mean, as a DOUBLE, from the sums of
     * all their {@link Moments}. NULL where those do not determine it.
     */
    SQUARED_DEVIATIONS;

    private final @Nullable String symbol;

    Op() {
        this.symbol = null;
    }

    Op(String symbol) {
        this.symbol = symbol;
    }

    public boolean isFunction() {
        return compareTo(ABS) >= 0;
    }

    /** Whether it gives a part of its first argument. */
    public boolean isAccess() {
        return this == FIELD || this == ELEMENT || this == MAP_VALUE;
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

    /** The words and the arguments of a call with this type, in the order of SQL. */
    List<?> spell(List<?> arguments, LogicalType type) {
        return this == CAST || this == TO_TEXT || this == FROM_TEXT
                ? List.of("CAST(", arguments.get(0), " AS " + type + ")")
                : spell(arguments);
    }

    private List<?> spell(List<?> arguments) {
        if (symbol != null) {
            return List.of("(", arguments.get(0), " " + symbol + " ", arguments.get(1), ")");
        }
        List<Object> parts = new ArrayList<>(List.of(name() + "("));
        for (Object argument : arguments) {
            parts.add(parts.size() == 1 ? "" : ", ");
            parts.add(argument);
        }
        parts.add(")");
        return parts;
    }

    /** The call as SQL would spell it. */
    public String describe(List<?> arguments) {
        return spell(arguments).stream().map(Object::toString).collect(Collectors.joining());
    }
}

package io.flinkgpu.sql.function;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.sql.SqlTypes;
import java.time.ZoneId;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;

/**
 * A call of a built-in function, as Flink's planner has typed it. Whatever a translation cannot do,
 * it refuses with an {@link UnsupportedOperationException}, and the call then runs on the host.
 */
@Internal
public interface SqlCall {
    String name();

    int count();

    /** An operand. To use one twice, give it to {@link Exprs#let}. */
    Expr value(int index);

    /** An operand's type in SQL, which may say more than that of its {@link #value}. */
    LogicalType typeOf(int index);

    LogicalType resultType();

    /** The name of an operand that is a keyword, such as a unit. */
    Optional<String> keyword(int index);

    ZoneId zone();

    /** Whether {@code table.exec.legacy-cast-behaviour} is on. */
    boolean legacyCasts();

    /** The type of the call's expression. */
    default LogicalType type() {
        return SqlTypes.of(resultType());
    }

    default Expr valueAs(int index, LogicalType type) {
        return typeOf(index).is(LogicalTypeRoot.NULL)
                ? Exprs.nullOf(SqlTypes.of(type))
                : new Casts(this, false).cast(value(index), typeOf(index), type);
    }

    default Expr text(int index) {
        requireTypes(typeOf(index).is(LogicalTypeFamily.CHARACTER_STRING));
        return value(index);
    }

    /** An INT, or this one if the call has no such operand. */
    default Expr integer(int index, int otherwise) {
        if (index >= count()) {
            return Exprs.literal(otherwise);
        }
        requireTypes(
                typeOf(index)
                        .isAnyOf(
                                LogicalTypeRoot.TINYINT,
                                LogicalTypeRoot.SMALLINT,
                                LogicalTypeRoot.INTEGER));
        Expr value = value(index);
        return value instanceof Expr.Literal literal && literal.value() instanceof Number number
                ? Exprs.literal(number.intValue())
                : Exprs.cast(value, Exprs.INT);
    }

    default <T> T constant(Expr operand, Class<T> kind) {
        if (operand instanceof Expr.Literal literal && kind.isInstance(literal.value())) {
            return kind.cast(literal.value());
        }
        throw new UnsupportedOperationException(
                "on the GPU, " + operand + " would have to be a constant");
    }

    default void requireTypes(boolean supported) {
        if (!supported) {
            throw new UnsupportedOperationException(
                    "the GPU has no form of it for these arguments");
        }
    }
}

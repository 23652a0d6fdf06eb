package io.flinkgpu.core.expr;

import static java.util.Objects.requireNonNull;

import java.io.Serializable;
import java.math.BigDecimal;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.temporal.ChronoField;
import java.util.HexFormat;
import java.util.List;
import java.util.Objects;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.jspecify.annotations.Nullable;

/**
 * A typed expression over the columns of a table. {@link Exprs} builds them by Flink's rules.
 *
 * <p>An expression may be thousands of levels deep, so code that walks one must not recurse.
 */
@Internal
public sealed interface Expr extends Serializable {

    LogicalType type();

    /** What a column or variable that holds it is called. Cut short, as labels nest. */
    default String label() {
        return DeepExprs.text(this, 200);
    }

    /** Whether this is a call of that operation. */
    default boolean is(Op op) {
        return this instanceof Call call && call.op() == op;
    }

    /** A column, or a field of nested rows, by its path of indexes. The label is for messages. */
    record Column(List<Integer> path, LogicalType type, String label) implements Expr {
        @Override
        public String toString() {
            return label;
        }
    }

    /** A constant, held in a class that {@link Exprs#literal} takes, since those serialize. */
    record Literal(@Nullable Serializable value, LogicalType type) implements Expr {

        /** The value as {@link RowData} holds it. */
        public @Nullable Object internalValue() {
            if (value instanceof String text) {
                return StringData.fromString(text);
            } else if (value instanceof BigDecimal number) {
                DecimalType decimal = (DecimalType) type;
                return DecimalData.fromBigDecimal(
                        number, decimal.getPrecision(), decimal.getScale());
            } else if (value instanceof LocalDate date) {
                return Math.toIntExact(date.toEpochDay());
            } else if (value instanceof LocalTime time) {
                return time.get(ChronoField.MILLI_OF_DAY);
            } else if (value instanceof LocalDateTime timestamp) {
                return TimestampData.fromLocalDateTime(timestamp);
            } else if (value instanceof Instant instant) {
                return TimestampData.fromInstant(instant);
            }
            return value;
        }

        @Override
        public String toString() {
            if (value instanceof byte[] bytes) {
                return "x'" + HexFormat.of().formatHex(bytes) + "'";
            }
            return value instanceof String text
                    ? "'" + text + "'"
                    : Objects.toString(value, "NULL");
        }
    }

    /** An operation. Its arguments already have the types that {@link Op} asks for. */
    record Call(Op op, List<Expr> arguments, LogicalType type) implements Expr {
        public Expr argument(int index) {
            return arguments.get(index);
        }

        /** The value of an argument that is a {@link Literal}. */
        public <T> T constant(int index, Class<T> kind) {
            return kind.cast(requireNonNull(((Literal) argument(index)).value()));
        }

        @Override
        public String toString() {
            return DeepExprs.text(this, Integer.MAX_VALUE);
        }

        @Override
        public boolean equals(Object other) {
            return DeepExprs.equal(this, other);
        }

        @Override
        public int hashCode() {
            return DeepExprs.hash(this);
        }

        Object writeReplace() {
            return DeepExprs.serialForm(this);
        }
    }

    /** One step of a CASE. A row evaluates only the branch that it takes. */
    record Case(Expr condition, Expr then, Expr otherwise) implements Expr {
        @Override
        public LogicalType type() {
            return then.type();
        }

        @Override
        public String toString() {
            return DeepExprs.text(this, Integer.MAX_VALUE);
        }

        @Override
        public boolean equals(Object other) {
            return DeepExprs.equal(this, other);
        }

        @Override
        public int hashCode() {
            return DeepExprs.hash(this);
        }

        Object writeReplace() {
            return DeepExprs.serialForm(this);
        }
    }

    /** A value that is computed once, for a body that uses it often. Neither is nested. */
    record Let(Variable variable, Expr value, Expr body) implements Expr {
        @Override
        public LogicalType type() {
            return body.type();
        }

        @Override
        public String toString() {
            return DeepExprs.text(this, Integer.MAX_VALUE);
        }

        @Override
        public boolean equals(Object other) {
            return DeepExprs.equal(this, other);
        }

        @Override
        public int hashCode() {
            return DeepExprs.hash(this);
        }

        Object writeReplace() {
            return DeepExprs.serialForm(this);
        }
    }

    /** The value of the {@link Let} around it that has this id. */
    record Variable(long id, LogicalType type, String label) implements Expr {
        @Override
        public String toString() {
            return label;
        }
    }

    /**
     * A call that an operator makes itself. It replaces this by a column before an engine sees it.
     *
     * @param id tells apart the calls of a function that is not deterministic
     */
    record BatchCall(
            OpaqueFunction function, long id, List<Expr> arguments, LogicalType type, String label)
            implements Expr {
        @Override
        public String toString() {
            return label;
        }
    }

    /**
     * An ARRAY, or a MAP, with other elements. An operator computes it, as it does a {@link
     * BatchCall}.
     *
     * @param element over a table of the old elements, and so no child of this expression
     */
    record EachElement(Expr list, Expr element, LogicalType type) implements Expr {
        @Override
        public String toString() {
            return "CAST(" + list + " AS " + type + ")";
        }
    }
}

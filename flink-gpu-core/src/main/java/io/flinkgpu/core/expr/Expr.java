package io.flinkgpu.core.expr;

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

/** A typed expression over the columns of a table. {@link Exprs} builds them by Flink's rules. */
@Internal
public sealed interface Expr extends Serializable {

    LogicalType type();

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

        /** What both engines throw, as Flink does, for the only operations that can fail. */
        public ArithmeticException divisionFailed() {
            boolean unbounded = op == Op.MODULO && type instanceof DecimalType;
            return new ArithmeticException(
                    "Division by zero"
                            + (unbounded ? ", or a quotient of over 38 digits," : "")
                            + " in "
                            + this
                            + ".");
        }

        @Override
        public String toString() {
            return op.describe(arguments, type);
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
            return "CASE WHEN " + condition + " THEN " + then + " ELSE " + otherwise + " END";
        }
    }
}

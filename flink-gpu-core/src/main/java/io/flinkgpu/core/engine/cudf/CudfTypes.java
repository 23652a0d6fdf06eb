package io.flinkgpu.core.engine.cudf;

import ai.rapids.cudf.BinaryOp;
import ai.rapids.cudf.ColumnVector;
import ai.rapids.cudf.ColumnView;
import ai.rapids.cudf.DType;
import ai.rapids.cudf.Scalar;
import ai.rapids.cudf.Table;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.expr.TimeExprs;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.TimestampUnit;
import java.util.Arrays;
import java.util.List;
import java.util.function.BiFunction;
import org.apache.flink.table.types.logical.DecimalType;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.LogicalTypeFamily;
import org.apache.flink.table.types.logical.LogicalTypeRoot;
import org.apache.flink.table.types.logical.RowType;

/**
 * Converts between the engine's columns and those that a user's cuDF function expects. The engine
 * stores a DATE as INT32 and a timestamp in 128 bits, where users get cuDF's timestamp types.
 * Columns of other types are shared without a copy.
 */
final class CudfTypes {
    private final CudfEngine engine;
    private final Scope scope;

    /** Creates a converter whose results and temporary columns all belong to {@code scope}. */
    CudfTypes(CudfEngine engine, Scope scope) {
        this.engine = engine;
        this.scope = scope;
    }

    private static DType forUsers(LogicalType type) {
        if (type.is(LogicalTypeFamily.TIMESTAMP)) {
            return switch (TimestampUnit.of(type)) {
                case MILLISECOND -> DType.TIMESTAMP_MILLISECONDS;
                case MICROSECOND -> DType.TIMESTAMP_MICROSECONDS;
                case NANOSECOND -> DType.TIMESTAMP_NANOSECONDS;
            };
        }
        return type.is(LogicalTypeRoot.DATE) ? DType.TIMESTAMP_DAYS : CudfColumns.typeOf(type);
    }

    private static boolean differs(LogicalType type) {
        return !forUsers(type).equals(CudfColumns.typeOf(type))
                || type.getChildren().stream().anyMatch(CudfTypes::differs);
    }

    /** Converts one of the engine's columns to the type that users expect. */
    ColumnView toUserColumn(ColumnView column, LogicalType type) {
        if (!differs(type)) {
            return column;
        } else if (Layout.of(type).isNested()) {
            return withChildren(column, type, this::toUserColumn);
        }
        ColumnView counts = type.is(LogicalTypeRoot.DATE) ? column : narrow(column, type);
        return scope.own(counts.bitCastTo(forUsers(type)));
    }

    /**
     * Converts 128-bit timestamps to 64-bit counts of the type's unit, or fails if one is out of
     * range.
     */
    private ColumnView narrow(ColumnView timestamps, LogicalType type) {
        TimestampUnit unit = TimestampUnit.of(type);
        Expr value = Exprs.column(RowType.of(type), 0);
        ColumnView millis = evaluate(timestamps, type, Exprs.epochMillis(value));
        if (unit == TimestampUnit.MILLISECOND) {
            return millis;
        }
        for (Scalar extreme : List.of(scope.own(millis.min()), scope.own(millis.max()))) {
            if (extreme.isValid() && Math.abs(extreme.getLong()) > unit.maxMillis()) {
                throw unit.outOfRange(extreme.getLong());
            }
        }
        return evaluate(
                timestamps,
                type,
                Exprs.arithmetic(
                        Op.ADD,
                        TimeExprs.times(Exprs.epochMillis(value), unit.perMilli()),
                        TimeExprs.dividedBy(
                                Exprs.call(Op.NANO_OF_MILLI, Exprs.INT, value), unit.nanos())));
    }

    /**
     * Converts a column that a user's function has returned to the engine's type.
     *
     * @throws IllegalArgumentException if the column is not of the declared type
     */
    ColumnView fromUserColumn(ColumnView column, LogicalType type) {
        DType given = column.getType();
        DType wanted = forUsers(type);
        boolean decimals = given.isDecimalType() && wanted.isDecimalType();
        if (!(decimals ? given.getScale() == wanted.getScale() : given.equals(wanted))
                || (given.equals(DType.STRUCT)
                        && column.getNumChildren() != type.getChildren().size())) {
            throw new IllegalArgumentException(
                    String.format(
                            "It returned %s%s where it declares %s, which is %s in cuDF.",
                            given,
                            given.equals(DType.STRUCT)
                                    ? " of " + column.getNumChildren() + " fields"
                                    : "",
                            type,
                            wanted));
        } else if (Layout.of(type).isNested()) {
            return withChildren(column, type, this::fromUserColumn);
        } else if (type.is(LogicalTypeRoot.DATE)) {
            return scope.own(column.bitCastTo(DType.INT32));
        } else if (type.is(LogicalTypeFamily.TIMESTAMP)) {
            return widen(scope.own(column.bitCastTo(DType.INT64)), type);
        }
        return decimals ? withinPrecision(column, (DecimalType) type) : column;
    }

    /**
     * Widens decimals to 128 bits and checks that they fit the declared precision, which cuDF's
     * decimal types do not record.
     */
    private ColumnView withinPrecision(ColumnView decimals, DecimalType type) {
        ColumnVector wide = scope.own(decimals.castTo(CudfColumns.typeOf(type)));
        for (Scalar extreme : List.of(scope.own(wide.min()), scope.own(wide.max()))) {
            if (extreme.isValid() && extreme.getBigDecimal().precision() > type.getPrecision()) {
                throw new IllegalArgumentException(
                        String.format(
                                "It returned %s, which does not fit %s.",
                                extreme.getBigDecimal(), type));
            }
        }
        return wide;
    }

    /** Converts 64-bit counts of the type's unit to 128-bit timestamps. */
    private ColumnView widen(ColumnView counts, LogicalType type) {
        TimestampUnit unit = TimestampUnit.of(type);
        Expr count = Exprs.column(RowType.of(Exprs.BIGINT), 0);
        Expr millis = TimeExprs.dividedBy(TimeExprs.floor(count, unit.perMilli()), unit.perMilli());
        Expr nanos = TimeExprs.times(TimeExprs.floorMod(count, unit.perMilli()), unit.nanos());
        return evaluate(
                counts,
                Exprs.BIGINT,
                Exprs.call(Op.WITH_NANOS, type, millis, Exprs.cast(nanos, Exprs.INT)));
    }

    private ColumnView evaluate(ColumnView column, LogicalType type, Expr expression) {
        GpuTable table =
                scope.own(
                        engine.wrap(
                                RowType.of(type),
                                new Table(scope.own(column.copyToColumnVector()))));
        return scope.own(engine.load(scope.own(engine.evaluate(table, List.of(expression)))))
                .columns()
                .get(0);
    }

    private ColumnView withChildren(
            ColumnView column,
            LogicalType type,
            BiFunction<ColumnView, LogicalType, ColumnView> conversion) {
        List<LogicalType> types = Layout.children(type);
        ColumnView[] children = new ColumnView[types.size()];
        Arrays.setAll(
                children,
                child ->
                        conversion.apply(
                                scope.own(column.getChildColumnView(child)), types.get(child)));
        if (Layout.of(type) == Layout.LIST) {
            return scope.own(column.replaceListChild(children[0]));
        }
        long rows = column.getRowCount();
        if (column.getNullCount() == 0) {
            return scope.own(ColumnView.makeStructView(rows, children));
        }
        // This also makes the fields of a NULL row NULL, which a view would not.
        ColumnVector fields = scope.own(ColumnVector.makeStruct(rows, children));
        return scope.own(fields.mergeAndSetValidity(BinaryOp.BITWISE_AND, column));
    }
}

package io.flinkgpu.sql.planner;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.sql.SqlTypes;
import java.io.Serializable;
import org.apache.flink.table.data.DecimalData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.planner.plan.utils.RexLiteralUtil;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.TimestampType;
import org.jspecify.annotations.Nullable;

/** Converts the values of Calcite's literals to {@link Expr.Literal}s. */
final class RexLiterals {
    private RexLiterals() {}

    static Expr of(@Nullable Comparable<?> calcite, LogicalType sqlType) {
        LogicalType type = SqlTypes.of(sqlType);
        Object value =
                calcite == null ? null : RexLiteralUtil.toFlinkInternalValue(calcite, sqlType);
        if (value instanceof StringData text) {
            value = text.toString();
        } else if (value instanceof DecimalData decimal) {
            value = decimal.toBigDecimal();
        } else if (value instanceof TimestampData time) {
            value = type instanceof TimestampType ? time.toLocalDateTime() : time.toInstant();
        }
        return new Expr.Literal((Serializable) value, type);
    }
}

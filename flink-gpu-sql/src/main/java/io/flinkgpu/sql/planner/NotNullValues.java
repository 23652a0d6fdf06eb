package io.flinkgpu.sql.planner;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import java.util.ArrayList;
import java.util.List;
import org.apache.calcite.rex.RexCall;
import org.apache.calcite.rex.RexFieldAccess;
import org.apache.calcite.rex.RexInputRef;
import org.apache.calcite.rex.RexNode;
import org.apache.calcite.rex.RexVisitorImpl;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * Imitates what Flink does with a NULL in a column whose type is NOT NULL, as when a message lacks
 * a field. Flink substitutes -1, FALSE or the empty string and continues, whereas a sink would
 * refuse the NULL.
 */
final class NotNullValues {
    private NotNullValues() {}

    /** Returns the value that Flink's projection would emit for an expression. */
    static Expr projected(RexNode expression, Expr value, RowType input) {
        if (expression.getType().isNullable()) {
            return tested(expression, value);
        } else if (expression instanceof RexInputRef || expression instanceof RexFieldAccess) {
            return withStandIn(value, Exprs.literal(true));
        }

        // A NULL that the function itself returns stays NULL, whatever its type says.
        List<Expr> missing = new ArrayList<>();
        expression.accept(
                new RexVisitorImpl<@Nullable Void>(true) {
                    @Override
                    public @Nullable Void visitInputRef(RexInputRef column) {
                        if (!column.getType().isNullable()) {
                            missing.add(Exprs.isNull(Exprs.column(input, column.getIndex())));
                        }
                        return null;
                    }
                });
        return missing.isEmpty() ? value : withStandIn(value, Exprs.balancedLogic(Op.OR, missing));
    }

    /**
     * Returns the value that IS NULL sees in Flink. A failed access to an ARRAY or a MAP has the
     * type of the elements, so it gives the substitute if they are NOT NULL.
     */
    static Expr tested(RexNode expression, Expr value) {
        if (expression instanceof RexCall call && RexTranslator.builtInName(call).equals("ITEM")) {
            List<LogicalType> parts = RexTranslator.typeOf(call.getOperands().get(0)).getChildren();
            return parts.get(parts.size() - 1).isNullable()
                    ? value
                    : withStandIn(value, Exprs.literal(true));
        }
        return value;
    }

    private static Expr withStandIn(Expr value, Expr condition) {
        LogicalType type = value.type();
        Expr standIn =
                switch (type.getTypeRoot()) {
                    case BOOLEAN -> Exprs.literal(false);
                    case VARCHAR -> Exprs.literal("");
                    case TINYINT,
                            SMALLINT,
                            INTEGER,
                            BIGINT,
                            FLOAT,
                            DOUBLE,
                            DATE,
                            TIME_WITHOUT_TIME_ZONE ->
                            Exprs.cast(Exprs.literal(-1), type);
                    default -> null;
                };
        return standIn == null
                ? value
                : Exprs.let(
                        value,
                        same ->
                                new Expr.Case(
                                        Exprs.logic(Op.AND, Exprs.isNull(same), condition),
                                        standIn,
                                        same));
    }
}

package io.flinkgpu.sql.planner;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.operators.aggregate.AggregateCall;
import io.flinkgpu.operators.plan.Relation;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.types.logical.RowType;

/**
 * Hands the results of {@linkplain AggregateCall.Kind#isAuxiliary auxiliary calls} from one
 * translated node to the next. Flink's plan has no columns for them. So a node has a second, wider
 * relation in which they follow its own columns, and only a consumer that asks for it sees that.
 */
final class AuxiliaryColumns {
    private final Map<ExecNode<?>, Relation> withAuxiliary = new HashMap<>();

    /** Returns these column names, followed by generated names for the auxiliary columns. */
    static List<String> names(List<String> own, int auxiliary) {
        List<String> names = new ArrayList<>(own);
        while (names.size() < own.size() + auxiliary) {
            names.add("$auxiliary" + names.size());
        }
        return names;
    }

    /**
     * Selects columns, and names and casts them as the schema says, like {@link
     * ExecNodes#resultsOf}. Any further columns are auxiliary and keep their types.
     */
    static Relation select(RowType schema, Relation rows, List<Expr> columns) {
        List<Expr> typed = new ArrayList<>(columns);
        for (int index = 0; index < schema.getFieldCount(); index++) {
            typed.set(index, Exprs.cast(typed.get(index), schema.getTypeAt(index)));
        }
        return rows.select(
                names(schema.getFieldNames(), columns.size() - schema.getFieldCount()), typed);
    }

    /** Remembers a node's results for {@link #read}, and returns them without auxiliary columns. */
    Relation offer(ExecNode<?> node, Relation results) {
        RowType own = ExecNodes.schema(node);
        if (results.schema().getFieldCount() == own.getFieldCount()) {
            return results;
        }
        withAuxiliary.put(node, results);
        return results.select(own.getFieldNames(), Exprs.columns(own));
    }

    /**
     * Returns a node's results with the auxiliary columns that these sums need. Those columns are
     * NULL if the node runs on stock Flink.
     */
    Relation read(ExecNode<?> node, Relation results, List<VarianceSums> sums) {
        Relation offered = withAuxiliary.get(node);
        if (offered != null && !sums.isEmpty()) {
            return offered;
        }
        Relation padded = results;
        for (VarianceSums each : sums) {
            for (Expr column : each.auxiliary()) {
                padded = padded.withColumn(Exprs.nullOf(column.type()));
            }
        }
        return padded;
    }
}

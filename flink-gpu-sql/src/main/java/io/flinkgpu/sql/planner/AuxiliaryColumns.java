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
 * Hands the results of {@linkplain AggregateCall.Kind#isAuxiliary auxiliary calls} from a step to
 * the next. Flink's plan has no place for them, so they follow a node's own columns in a second
 * relation, which only a step that asks for it sees.
 */
final class AuxiliaryColumns {
    private final Map<ExecNode<?>, Relation> wider = new HashMap<>();

    /** The names of some columns, and of so many auxiliary ones behind them. */
    static List<String> names(List<String> own, int auxiliary) {
        List<String> names = new ArrayList<>(own);
        while (names.size() < own.size() + auxiliary) {
            names.add("$auxiliary" + names.size());
        }
        return names;
    }

    /** As {@link Nodes#resultsOf}, but columns beyond those of the schema stay as they are. */
    static Relation select(RowType schema, Relation rows, List<Expr> columns) {
        List<Expr> typed = new ArrayList<>(columns);
        for (int index = 0; index < schema.getFieldCount(); index++) {
            typed.set(index, Exprs.cast(typed.get(index), schema.getTypeAt(index)));
        }
        return rows.select(
                names(schema.getFieldNames(), columns.size() - schema.getFieldCount()), typed);
    }

    /** Keeps a node's results for {@link #read}, and returns them with only its own columns. */
    Relation offer(ExecNode<?> node, Relation results) {
        RowType own = Nodes.schema(node);
        if (results.schema().getFieldCount() == own.getFieldCount()) {
            return results;
        }
        wider.put(node, results);
        return results.select(own.getFieldNames(), Exprs.columns(own));
    }

    /**
     * A node's results with the columns that these sums need. They are NULL if the node has stayed
     * on stock Flink.
     */
    Relation read(ExecNode<?> node, Relation results, List<VarianceSums> sums) {
        Relation offered = wider.get(node);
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

package io.flinkgpu.sql.planner;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.cluster.DroppedStateReport;
import io.flinkgpu.sql.PlacementHook;
import java.util.List;
import java.util.function.UnaryOperator;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.table.api.ExplainDetail;
import org.apache.flink.table.api.ExplainFormat;
import org.apache.flink.table.delegation.InternalPlan;
import org.apache.flink.table.delegation.PlannerFactory;
import org.apache.flink.table.operations.Operation;
import org.apache.flink.table.planner.delegation.StreamPlanner;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNodeGraph;
import org.apache.flink.table.planner.plan.nodes.exec.utils.ExecNodePlanDumper;
import scala.collection.Seq;

/**
 * Flink's streaming planner. With {@code gpu.enabled} it rewrites a plan just before that becomes a
 * job.
 */
@Internal
public final class GpuStreamPlanner extends StreamPlanner {
    private final PlannerFactory.Context context;
    private final PlacementHook hook;

    /** What the latest translation has changed in the text of EXPLAIN. */
    private UnaryOperator<String> explanation = UnaryOperator.identity();

    public GpuStreamPlanner(PlannerFactory.Context context) {
        this(context, PlacementHook.NONE);
    }

    public GpuStreamPlanner(PlannerFactory.Context context, PlacementHook hook) {
        super(
                context.getExecutor(),
                context.getTableConfig(),
                context.getModuleManager(),
                context.getFunctionCatalog(),
                context.getCatalogManager(),
                context.getClassLoader());
        this.context = context;
        this.hook = hook;
    }

    @Override
    public List<Transformation<?>> translateToPlan(ExecNodeGraph graph) {
        explanation = UnaryOperator.identity();
        if (!getTableConfig().get(GpuOptions.ENABLED)) {
            // The savepoint may be from a run with it.
            DroppedStateReport.addTo(getExecEnv());
            return super.translateToPlan(graph);
        }
        beforeTranslation();
        String stock = ExecNodePlanDumper.dagToString(graph);
        Placement placement = new Placement(graph, new Job(context, getExecEnv(), graph), hook);
        // A compiled plan outlives its translation, and must stay Flink's own.
        try (Rewrite rewrite = new Rewrite(placement)) {
            ExecNodeGraph rewritten =
                    new ExecNodeGraph(
                            graph.getFlinkVersion(),
                            graph.getRootNodes().stream()
                                    .<ExecNode<?>>map(rewrite::rowsOf)
                                    .toList());
            List<Transformation<?>> transformations = super.translateToPlan(rewritten);
            List<PlanReport.Note> sinks =
                    KafkaSinks.encodeOnGpu(
                            rewritten.getRootNodes(), transformations, placement.job);
            String plan =
                    ExecNodePlanDumper.dagToString(rewritten)
                            + "\n"
                            + PlanReport.of(placement, sinks);
            String heading = "== Optimized Execution Plan ==" + System.lineSeparator();
            explanation = text -> text.replace(heading + stock, heading + plan);
            return transformations;
        }
    }

    @Override
    public String explain(
            List<Operation> operations, ExplainFormat format, Seq<ExplainDetail> details) {
        String text = super.explain(operations, format, details);
        return explanation.apply(text);
    }

    @Override
    public String explainPlan(InternalPlan plan, Seq<ExplainDetail> details) {
        String text = super.explainPlan(plan, details);
        return explanation.apply(text);
    }
}

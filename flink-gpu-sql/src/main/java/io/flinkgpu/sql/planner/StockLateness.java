package io.flinkgpu.sql.planner;

import io.flinkgpu.operators.runtime.Lateness;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.planner.plan.nodes.exec.common.CommonExecLegacySink;
import org.apache.flink.table.planner.plan.nodes.exec.common.CommonExecSink;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecDeduplicate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecGroupWindowAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecIntervalJoin;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecMatch;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecOverAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecProcessTableFunction;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecPythonGroupWindowAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecPythonOverAggregate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecTemporalJoin;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecTemporalSort;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecWatermarkAssigner;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecWindowAggregateBase;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecWindowDeduplicate;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecWindowJoin;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecWindowRank;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecWindowTableFunction;
import org.apache.flink.table.runtime.typeutils.TypeCheckUtils;

/**
 * Finds, for each node, how the stock operators downstream of it depend on the order of rows and
 * watermarks. GPU operators announce their own {@link Lateness}; {@link PlanRewrite} announces
 * these rules on behalf of the stock ones, where rows leave the GPU.
 */
final class StockLateness {
    private static final List<Class<?>> BY_EVENT_TIME =
            List.of(
                    StreamExecWindowAggregateBase.class,
                    StreamExecGroupWindowAggregate.class,
                    StreamExecPythonGroupWindowAggregate.class,
                    StreamExecWindowTableFunction.class,
                    StreamExecWindowJoin.class,
                    StreamExecWindowRank.class,
                    StreamExecWindowDeduplicate.class,
                    StreamExecDeduplicate.class,
                    StreamExecOverAggregate.class,
                    StreamExecPythonOverAggregate.class,
                    StreamExecIntervalJoin.class,
                    StreamExecTemporalJoin.class,
                    StreamExecTemporalSort.class,
                    StreamExecMatch.class,
                    StreamExecProcessTableFunction.class);

    private final Map<ExecNode<?>, Set<Lateness.Standard>> downstream = new HashMap<>();

    /** Analyzes these nodes, whose edges must not have been rewritten yet. */
    StockLateness(Set<ExecNode<?>> nodes, TranslationContext context) {
        for (ExecNode<?> node : nodes) {
            rulesOf(node, context).forEach(rule -> addUpstream(node, rule));
        }
    }

    Set<Lateness.Standard> downstreamOf(ExecNode<?> node) {
        return downstream.getOrDefault(node, Set.of());
    }

    private void addUpstream(ExecNode<?> consumer, Lateness.Standard rule) {
        for (Deque<ExecNode<?>> open = new ArrayDeque<>(ExecNodes.inputs(consumer));
                !open.isEmpty(); ) {
            ExecNode<?> node = open.remove();
            if (downstream
                            .computeIfAbsent(node, first -> EnumSet.noneOf(Lateness.Standard.class))
                            .add(rule)
                    && !(node instanceof StreamExecWatermarkAssigner)) {
                open.addAll(ExecNodes.inputs(node));
            }
        }
    }

    private static Set<Lateness.Standard> rulesOf(ExecNode<?> node, TranslationContext context) {
        // The description contains the node's calls and windows. A string literal that matches by
        // accident only makes batches smaller.
        String description = node.getDescription();
        if (description.contains("CURRENT_WATERMARK(")) {
            return Set.of(Lateness.Standard.EVERY_WATERMARK);
        } else if (BY_EVENT_TIME.stream().anyMatch(type -> type.isInstance(node))) {
            return Set.of(
                    description.contains("SESSION(") || description.contains("SessionGroupWindow(")
                            ? Lateness.Standard.SESSIONS
                            : Lateness.Standard.AT_WATERMARK);
        }
        if (!givesDataStream(node, context)) {
            return Set.of();
        }
        return ExecNodes.input(node).getOutputType().getChildren().stream()
                        .anyMatch(TypeCheckUtils::isRowTime)
                ? Set.of(Lateness.Standard.INPUT_WATERMARKS, Lateness.Standard.AT_WATERMARK)
                : Set.of(Lateness.Standard.INPUT_WATERMARKS);
    }

    private static boolean givesDataStream(ExecNode<?> node, TranslationContext context) {
        // Flink's ExternalDynamicSink is not public, so the class is compared by name.
        return node instanceof CommonExecLegacySink
                || (node instanceof CommonExecSink sink
                        && sink.getTableSinkSpec()
                                .getTableSink(context.planner.getFlinkContext())
                                .getClass()
                                .getSimpleName()
                                .equals("ExternalDynamicSink"));
    }
}

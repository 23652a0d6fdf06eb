package io.flinkgpu.sql.planner;

import io.flinkgpu.core.PrivateFields;
import io.flinkgpu.kafka.sink.GpuEncoding;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.Collectors;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.streaming.api.transformations.SinkTransformation;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.planner.plan.nodes.exec.common.CommonExecSink;

/** Moves the encoding of a translated plan's Kafka tables onto the GPU. */
final class KafkaSinks {
    private KafkaSinks() {}

    /**
     * Returns what EXPLAIN says of each Kafka sink.
     *
     * @param translated begins with the transformation of each root
     */
    static List<PlanReport.Note> encodeOnGpu(
            List<ExecNode<?>> roots, List<Transformation<?>> translated, Job job) {
        Map<Transformation<?>, Long> consumers =
                translated.stream()
                        .flatMap(root -> root.getTransitivePredecessors().stream())
                        .distinct()
                        .flatMap(step -> step.getInputs().stream())
                        .collect(Collectors.groupingBy(input -> input, Collectors.counting()));
        List<PlanReport.Note> notes = new ArrayList<>();
        for (int index = 0; index < roots.size(); index++) {
            if (!(roots.get(index) instanceof CommonExecSink node
                    && translated.get(index) instanceof SinkTransformation<?, ?> sink)) {
                continue;
            }
            Object connector = node.getTableSinkSpec().getTableSink(job.planner.getFlinkContext());
            // By name, since the connector may come with the job and so from another class loader.
            if (connector.getClass().getSimpleName().equals("KafkaDynamicSink")) {
                Optional<String> obstacle =
                        GpuEncoding.attach(
                                sink,
                                projection(connector, "keyProjection"),
                                projection(connector, "valueProjection"),
                                step -> consumers.getOrDefault(step, 0L) > 1,
                                job.options);
                notes.add(
                        new PlanReport.Note(
                                PlanReport.Topic.WRITES,
                                Nodes.nameOf(node.getTableSinkSpec().getContextResolvedTable())
                                        + obstacle.map(
                                                        reason ->
                                                                ": row by row, since "
                                                                        + reason
                                                                        + ".")
                                                .orElse(": on the GPU.")));
            }
        }
        return notes;
    }

    private static List<Integer> projection(Object connector, String field) {
        return Arrays.stream(PrivateFields.read(connector, field, int[].class)).boxed().toList();
    }
}

package io.flinkgpu.operators.uid;

import static java.util.Objects.requireNonNull;

import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.Comparator;
import java.util.Deque;
import java.util.IdentityHashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.function.Function;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.api.dag.Transformation;
import org.apache.flink.runtime.jobgraph.OperatorID;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.streaming.api.graph.StreamGraph;
import org.apache.flink.streaming.api.graph.StreamGraphHasherV2;
import org.apache.flink.streaming.api.graph.StreamNode;
import org.apache.flink.streaming.api.transformations.SinkTransformation;
import org.apache.flink.streaming.runtime.operators.sink.SinkWriterOperatorFactory;

/**
 * Lists the operators of a complete job. It generates a throwaway stream graph of the job, to learn
 * the names and ids that Flink gives them.
 */
final class JobOperators {
    private final StreamGraph graph;
    private final Map<Integer, byte[]> hashes;
    private final List<StreamNode> unlistedWriters;

    private JobOperators(StreamGraph graph) {
        this.graph = graph;
        hashes = new StreamGraphHasherV2().traverseStreamGraphAndGenerateHashes(graph);
        unlistedWriters =
                graph.getStreamNodes().stream()
                        .filter(
                                node ->
                                        node.getOperatorFactory()
                                                instanceof SinkWriterOperatorFactory)
                        .sorted(Comparator.comparing(StreamNode::getId))
                        .collect(Collectors.toCollection(ArrayList::new));
    }

    /** Returns these transformations and all that feed them, each before its consumers. */
    static List<Transformation<?>> withInputs(List<Transformation<?>> job) {
        Set<Transformation<?>> all = Collections.newSetFromMap(new IdentityHashMap<>());
        for (Deque<Transformation<?>> open = new ArrayDeque<>(job); !open.isEmpty(); ) {
            Transformation<?> next = open.remove();
            if (all.add(next)) {
                open.addAll(next.getInputs());
            }
        }
        return all.stream().sorted(Comparator.comparing(Transformation::getId)).toList();
    }

    /**
     * Returns the job's operators in the order in which they were created. Those without an
     * explicit uid all have different default uids.
     */
    static List<JobOperator> of(StreamExecutionEnvironment env, List<Transformation<?>> job) {
        List<JobOperator> operators =
                new JobOperators(env.generateStreamGraph(job)).list(withInputs(job));
        List<JobOperator> withoutExplicitUid =
                operators.stream().filter(each -> !each.isExplicit).toList();
        for (List<JobOperator> twins : groups(withoutExplicitUid, each -> each.defaultUid)) {
            if (twins.size() > 1) {
                addTwinSuffixes(twins);
            }
        }
        return operators;
    }

    static <K> Collection<List<JobOperator>> groups(
            List<JobOperator> operators, Function<JobOperator, K> key) {
        return operators.stream()
                .collect(Collectors.groupingBy(key, LinkedHashMap::new, Collectors.toList()))
                .values();
    }

    /**
     * Gives each twin a suffix that is a digest of the sinks that it feeds. Twins that also feed
     * the same sinks are numbered. Their count is part of the suffix, so that adding one changes
     * the uids of all, and none takes over another's uid.
     */
    private static void addTwinSuffixes(List<JobOperator> twins) {
        for (List<JobOperator> alike : groups(twins, JobOperator::sinksDigest)) {
            for (int index = 0; index < alike.size(); index++) {
                JobOperator twin = alike.get(index);
                String number = alike.size() == 1 ? "" : "-" + (index + 1) + "of" + alike.size();
                twin.defaultUid = twin.defaultUid.withTwin(twin.sinksDigest() + number);
            }
        }
    }

    private List<JobOperator> list(List<Transformation<?>> transformations) {
        StreamLineages lineages = new StreamLineages();
        IdentityHashMap<Transformation<?>, JobOperator> byTransformation = new IdentityHashMap<>();
        List<JobOperator> operators = new ArrayList<>();
        for (Transformation<?> each : transformations) {
            // Unions and partitionings have no node in the graph, and are skipped.
            nodeOf(each)
                    .map(node -> new JobOperator(each, node, idOf(node), lineages.of(each)))
                    .ifPresent(
                            operator -> {
                                byTransformation.put(each, operator);
                                operators.add(operator);
                            });
        }
        Map<Integer, JobOperator> byNode =
                operators.stream()
                        .collect(Collectors.toMap(each -> each.node.getId(), each -> each));
        for (JobOperator operator : operators) {
            operator.node.getInEdges().stream()
                    .flatMap(edge -> Stream.ofNullable(byNode.get(edge.getSourceId())))
                    .forEach(operator.inputs::add);
            for (Transformation<?> input : withInputs(operator.transformation.getInputs())) {
                JobOperator before = byTransformation.get(input);
                if (before != null) {
                    operator.upstream.add(before);
                    before.downstream.add(operator);
                }
            }
            if (operator.hasWriter()) {
                addCommitters(operator, operator.node);
            }
        }
        return operators;
    }

    private Optional<StreamNode> nodeOf(Transformation<?> transformation) {
        if (!(transformation instanceof SinkTransformation<?, ?> sink)) {
            return Optional.ofNullable(graph.getStreamNode(transformation.getId()));
        }
        Optional<StreamNode> writer =
                unlistedWriters.stream()
                        .filter(
                                node ->
                                        ((SinkWriterOperatorFactory<?, ?>)
                                                        node.getOperatorFactory())
                                                .getSink()
                                                .equals(sink.getSink()))
                        .findFirst();
        writer.ifPresent(unlistedWriters::remove);
        return writer;
    }

    private void addCommitters(JobOperator sink, StreamNode from) {
        from.getOutEdges().stream()
                .map(graph::getTargetVertex)
                .distinct()
                .forEach(
                        node -> {
                            if (node.getOperatorName().endsWith("Committer")) {
                                sink.committerIds.add(idOf(node));
                            }
                            addCommitters(sink, node);
                        });
    }

    private OperatorID idOf(StreamNode node) {
        return new OperatorID(requireNonNull(hashes.get(node.getId())));
    }
}

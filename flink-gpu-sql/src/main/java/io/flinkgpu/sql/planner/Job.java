package io.flinkgpu.sql.planner;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.operators.uid.Savepoint;
import java.time.Duration;
import java.time.ZoneId;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableConfig;
import org.apache.flink.table.api.config.ExecutionConfigOptions;
import org.apache.flink.table.delegation.PlannerFactory;
import org.apache.flink.table.planner.delegation.DefaultExecutor;
import org.apache.flink.table.planner.delegation.PlannerBase;
import org.apache.flink.table.planner.delegation.StreamPlanner;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNodeBase;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNodeGraph;
import org.apache.flink.table.planner.plan.nodes.exec.StateMetadata;
import org.apache.flink.table.planner.plan.nodes.exec.stream.StreamExecTemporalJoin;
import org.apache.flink.table.planner.utils.DummyStreamExecutionEnvironment;
import org.apache.flink.table.planner.utils.TableConfigUtils;
import org.jspecify.annotations.Nullable;

/** The surroundings of one translation. */
final class Job {
    /**
     * Like the one that Flink translates with: what it builds stays out of the user's environment.
     */
    final PlannerBase planner;

    final JobOptions options;
    final AuxiliaryColumns auxiliary = new AuxiliaryColumns();
    final VectorSearches vectorSearches;

    final Changelogs changelogs;

    private final Set<ExecNode<?>> versions;

    private final @Nullable Savepoint savepoint;

    /** The nodes whose state in the savepoint is a stock operator's. */
    private final Set<ExecNode<?>> withStockState;

    Job(
            PlannerFactory.Context context,
            StreamExecutionEnvironment real,
            ExecNodeGraph graph,
            @Nullable Savepoint savepoint,
            Set<ExecNode<?>> withStockState) {
        this.savepoint = savepoint;
        this.withStockState = withStockState;
        versions =
                Nodes.withAllInputs(
                        Nodes.withAllInputs(graph.getRootNodes()).stream()
                                .filter(StreamExecTemporalJoin.class::isInstance)
                                .<ExecNode<?>>map(join -> Nodes.inputs(join).get(1))
                                .toList());
        options = JobOptions.of(real);
        vectorSearches = new VectorSearches(graph);
        StreamExecutionEnvironment scratch = new DummyStreamExecutionEnvironment(real);
        // Earlier translations may belong to the same job, so their uids are taken.
        real.getTransformations().forEach(scratch::addOperator);
        planner =
                new StreamPlanner(
                        new DefaultExecutor(scratch),
                        context.getTableConfig(),
                        context.getModuleManager(),
                        context.getFunctionCatalog(),
                        context.getCatalogManager(),
                        context.getClassLoader());
        changelogs = new Changelogs(graph, planner);
    }

    /**
     * Whether a temporal join takes the node's results for versions, so that none of its updates
     * may be skipped.
     */
    boolean givesVersions(ExecNode<?> node) {
        return versions.contains(node);
    }

    StreamExecutionEnvironment environment() {
        return planner.getExecEnv();
    }

    /** The session's options, below those that a compiled plan holds for the node. */
    Configuration configOf(ExecNode<?> node) {
        TableConfig session = planner.getTableConfig();
        Configuration config = Configuration.fromMap(session.getRootConfiguration().toMap());
        config.addAll(session.getConfiguration());
        ((ExecNodeBase<?>) node).getPersistedConfig().toMap().forEach(config::setString);
        return config;
    }

    /**
     * Keeps what a later {@code gpu.sql.plan-version} has added on stock Flink, where the job's
     * state for it is.
     */
    void requirePlanVersion(int needed, String what) {
        int version = planner.getTableConfig().get(GpuOptions.SQL_PLAN_VERSION);
        if (version < needed) {
            throw new UnsupportedOperationException(
                    String.format(
                            "%s is %d, and %s needs %d",
                            GpuOptions.SQL_PLAN_VERSION.key(), version, what, needed));
        }
        int saved =
                Optional.ofNullable(savepoint).flatMap(Savepoint::earlyPlanVersion).orElse(version);
        if (saved < needed) {
            throw new UnsupportedOperationException(
                    String.format(
                            "the savepoint is of %s %d or earlier, and %s needs %d",
                            GpuOptions.SQL_PLAN_VERSION.key(), saved, what, needed));
        }
    }

    /** Keeps a node on stock Flink if its state is there. */
    void requireNoStockState(ExecNode<?> node) {
        if (withStockState.contains(node)) {
            throw new UnsupportedOperationException(
                    "the savepoint holds its state in stock Flink's form");
        }
    }

    /** For each of a node's states, from its hints or else the session. Zero is for ever. */
    List<Duration> lifetimesOf(ExecNode<?> node) {
        List<StateMetadata> states =
                Nodes.list(node, PlannerMembers.STATE_METADATA, StateMetadata.class);
        return states.isEmpty()
                ? Collections.nCopies(node.getInputEdges().size(), defaultLifetime(node))
                : states.stream()
                        .sorted(Comparator.comparing(StateMetadata::getStateIndex))
                        .map(state -> PlannerMembers.STATE_TTL.read(state))
                        .toList();
    }

    Duration defaultLifetime(ExecNode<?> node) {
        return configOf(node).get(ExecutionConfigOptions.IDLE_STATE_RETENTION);
    }

    Duration watermarkInterval() {
        return Duration.ofMillis(environment().getConfig().getAutoWatermarkInterval());
    }

    ZoneId zoneOf(ExecNode<?> node) {
        return TableConfigUtils.getLocalTimeZone(configOf(node));
    }
}

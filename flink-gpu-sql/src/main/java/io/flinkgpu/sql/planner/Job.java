package io.flinkgpu.sql.planner;

import io.flinkgpu.core.JobOptions;
import java.time.Duration;
import java.time.ZoneId;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.table.api.TableConfig;
import org.apache.flink.table.delegation.PlannerFactory;
import org.apache.flink.table.planner.delegation.DefaultExecutor;
import org.apache.flink.table.planner.delegation.PlannerBase;
import org.apache.flink.table.planner.delegation.StreamPlanner;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNode;
import org.apache.flink.table.planner.plan.nodes.exec.ExecNodeBase;
import org.apache.flink.table.planner.utils.DummyStreamExecutionEnvironment;
import org.apache.flink.table.planner.utils.TableConfigUtils;

/** The surroundings of one translation. */
final class Job {
    /**
     * Like the one that Flink translates with: what it builds stays out of the user's environment.
     */
    final PlannerBase planner;

    final JobOptions options;

    Job(PlannerFactory.Context context, StreamExecutionEnvironment real) {
        options = JobOptions.of(real);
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

    Duration watermarkInterval() {
        return Duration.ofMillis(environment().getConfig().getAutoWatermarkInterval());
    }

    ZoneId zoneOf(ExecNode<?> node) {
        return TableConfigUtils.getLocalTimeZone(configOf(node));
    }
}

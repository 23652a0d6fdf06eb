package io.flinkgpu.core;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.Engines;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.metrics.MetricGroup;

/** What a source reader or an operator needs to work on tables. */
@Internal
public record TaskRuntime(Engine engine, BatchLimits limits) {
    /** The metric that names an operator's engine. */
    public static final String ENGINE_GAUGE = "gpuEngine";

    /** Starts the engine if this is its first use, and reports it in the operator's metrics. */
    public static TaskRuntime open(JobOptions job, Configuration taskManager, MetricGroup metrics) {
        Configuration config = job.over(taskManager);
        Engine engine = Engines.get(config);
        metrics.gauge(ENGINE_GAUGE, engine::name);
        return new TaskRuntime(engine, BatchLimits.of(config));
    }
}

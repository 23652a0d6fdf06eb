package io.flinkgpu.core;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.Engines;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.execution.SuppressRestartsException;

/** What a source reader or an operator needs to work on tables. */
@Internal
public record TaskRuntime(Engine engine, BatchLimits limits, ReadableConfig config) {
    /** The metric that names an operator's engine. */
    public static final String ENGINE_GAUGE = "gpuEngine";

    /** Starts the engine if this is its first use, and reports it in the operator's metrics. */
    public static TaskRuntime open(JobOptions job, Configuration taskManager, MetricGroup metrics) {
        Configuration config = job.over(taskManager);
        Engine engine;
        try {
            engine = Engines.get(config);
        } catch (IllegalStateException e) {
            // Flink would restart a local job for ever, and show its user nothing.
            throw job.local() ? new SuppressRestartsException(e) : e;
        }
        metrics.gauge(ENGINE_GAUGE, engine::name);
        metrics.gauge("gpuOutOfMemoryCount", engine.guard()::exhaustions);
        metrics.gauge("gpuSplitCount", engine.guard()::splits);
        metrics.gauge("gpuDeferredRows", engine::deferredRows);
        return new TaskRuntime(engine, BatchLimits.of(config), config);
    }
}

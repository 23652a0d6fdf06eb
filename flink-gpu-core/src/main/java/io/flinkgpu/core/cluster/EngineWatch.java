package io.flinkgpu.core.cluster;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.system.HardExit;
import java.util.HashSet;
import java.util.Map;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.Executors;
import java.util.concurrent.ScheduledExecutorService;
import java.util.concurrent.TimeUnit;
import org.apache.flink.annotation.Internal;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.runtime.metrics.groups.TaskManagerMetricGroup;
import org.apache.flink.runtime.taskmanager.TaskManagerActions;
import org.apache.flink.util.TemporaryClassLoaderContext;
import org.apache.flink.util.concurrent.ExecutorThreadFactory;

/**
 * Looks after an engine for its TaskManager, also between jobs. It reports the engine's memory, and
 * ends the TaskManager after a fatal CUDA error, since no task could ever work in that process
 * again.
 */
@Internal
public final class EngineWatch {
    /** Shorter than the usual wait before a restart, which should find the TaskManager gone. */
    private static final long PERIOD_MILLIS = 200;

    /** A MiniCluster has several TaskManagers in one process. */
    private static final Map<TaskManagerMetricGroup, Set<Engine>> REPORTED = new WeakHashMap<>();

    private static boolean watching;

    private EngineWatch() {}

    /** Does nothing more for a TaskManager's later tasks. */
    public static synchronized void start(Engine engine, Environment task, boolean local) {
        TaskManagerMetricGroup metrics = task.getMetricGroup().parent().parent();
        if (REPORTED.computeIfAbsent(metrics, group -> new HashSet<>()).add(engine)) {
            report(
                    engine,
                    metrics.addGroup("Status").addGroup("GPU").addGroup("engine", engine.name()));
        }
        // A local job's failure reaches its user, whose process it is.
        if (!watching && !local && engine.kernels().isPresent()) {
            watching = true;
            endOnFault(engine, task.getTaskManagerActions());
        }
    }

    private static void report(Engine engine, MetricGroup metrics) {
        metrics.gauge("DeviceLimit", engine.memory().guard().memory()::limit);
        metrics.gauge("DeviceUsed", () -> engine.metrics().memoryUse().tableBytes());
        metrics.gauge("DevicePeak", () -> engine.metrics().memoryUse().peakTableBytes());
        metrics.gauge("HostUsed", () -> engine.metrics().memoryUse().hostBytes());
        metrics.gauge("HostPeak", () -> engine.metrics().memoryUse().peakHostBytes());
        metrics.gauge("PageableBuffers", () -> engine.metrics().memoryUse().pageableBuffers());
    }

    private static void endOnFault(Engine engine, TaskManagerActions taskManager) {
        ScheduledExecutorService timer =
                Executors.newSingleThreadScheduledExecutor(
                        new ExecutorThreadFactory("flink-gpu-watch"));
        // Its thread would inherit the task's class loader, and keep that job's classes alive.
        try (var ignored = TemporaryClassLoaderContext.of(EngineWatch.class.getClassLoader())) {
            var unused =
                    timer.scheduleWithFixedDelay(
                            () ->
                                    engine.faults()
                                            .fatalFault()
                                            .ifPresent(
                                                    fault -> {
                                                        timer.shutdown();
                                                        HardExit.onShutdown();
                                                        taskManager.notifyFatalError(
                                                                "The GPU has had a fatal error,"
                                                                        + " after which only a new"
                                                                        + " process can use it.",
                                                                fault);
                                                    }),
                            0,
                            PERIOD_MILLIS,
                            TimeUnit.MILLISECONDS);
        }
    }
}

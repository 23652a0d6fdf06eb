package io.flinkgpu.tools.bench;

import io.flinkgpu.testing.JobMetrics;
import io.flinkgpu.testing.LocalFlink;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.LongSupplier;
import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.api.common.JobID;
import org.apache.flink.api.common.JobStatus;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.runtime.checkpoint.CheckpointStatsSnapshot;
import org.apache.flink.runtime.executiongraph.AccessExecutionGraph;
import org.apache.flink.runtime.metrics.MetricNames;

/**
 * One timed job. The CPU time and the heap are those of Flink's process, without the broker's.
 *
 * @param time from the job's submission to its end, so with its start-up and without its planning
 */
record Measurement(
        JobID job,
        long events,
        Duration time,
        Duration cpu,
        long peakHeapBytes,
        long checkpoints,
        StatePeaks state) {
    private static final long SAMPLE_MILLIS = 100;

    /** Sees a job several times a second. */
    interface Watcher {
        /** Returns whether the job has run long enough, and is to be stopped. */
        boolean isEnough(JobID job, Duration time, long checkpoints);
    }

    /** A job that is stopped counts all the events that it has read by then, finished or not. */
    static Measurement of(LocalFlink flink, long events, Callable<JobClient> start, Watcher watcher)
            throws Exception {
        List<MemoryPoolMXBean> heap =
                ManagementFactory.getMemoryPoolMXBeans().stream()
                        .filter(pool -> pool.getType() == MemoryType.HEAP)
                        .toList();
        LongSupplier peakHeap =
                () -> heap.stream().mapToLong(pool -> pool.getPeakUsage().getUsed()).sum();
        System.gc();
        heap.forEach(MemoryPoolMXBean::resetPeakUsage);
        Duration cpuBefore = cpuSoFar();

        JobClient client = start.call();
        JobID job = client.getJobID();
        CompletableFuture<JobExecutionResult> end = client.getJobExecutionResult();
        StatePeaks state = StatePeaks.NONE;
        for (; !end.isDone(); Thread.sleep(SAMPLE_MILLIS)) {
            state = state.sample(flink, job);
            AccessExecutionGraph graph = flink.cluster().getArchivedExecutionGraph(job).get();
            Duration time =
                    Duration.ofMillis(
                            System.currentTimeMillis()
                                    - graph.getStatusTimestamp(JobStatus.INITIALIZING));
            if (watcher.isEnough(job, time, checkpoints(graph))
                    && graph.getState() == JobStatus.RUNNING) {
                Measurement soFar =
                        new Measurement(
                                job,
                                eventsRead(job),
                                time,
                                cpuSoFar().minus(cpuBefore),
                                peakHeap.getAsLong(),
                                checkpoints(graph),
                                state);
                stop(client);
                return soFar;
            }
        }
        return new Measurement(
                job,
                events,
                Duration.ofMillis(end.get().getNetRuntime()),
                cpuSoFar().minus(cpuBefore),
                peakHeap.getAsLong(),
                checkpoints(flink, job),
                state);
    }

    /** Cancels a job unless it has ended, and waits for its end. */
    static void stop(JobClient job) {
        job.cancel()
                .handle((sent, ended) -> true)
                .thenCompose(sent -> job.getJobExecutionResult())
                .handle((result, cancelled) -> true)
                .join();
    }

    /** The mean of its sources', since a query may read its topic twice. */
    static long eventsRead(JobID job) {
        return (long)
                JobMetrics.operators(job).stream()
                        .filter(name -> name.startsWith("Source"))
                        .mapToLong(
                                source ->
                                        JobMetrics.counter(
                                                job, source, MetricNames.IO_NUM_RECORDS_IN))
                        .average()
                        .orElse(0);
    }

    /** Those that were completed. */
    static long checkpoints(LocalFlink flink, JobID job)
            throws InterruptedException, ExecutionException {
        return checkpoints(flink.cluster().getArchivedExecutionGraph(job).get());
    }

    private static long checkpoints(AccessExecutionGraph job) {
        CheckpointStatsSnapshot statistics = job.getCheckpointStatsSnapshot();
        return statistics == null ? 0 : statistics.getCounts().getNumberOfCompletedCheckpoints();
    }

    static Duration cpuSoFar() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
    }
}

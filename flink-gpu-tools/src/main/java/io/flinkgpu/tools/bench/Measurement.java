package io.flinkgpu.tools.bench;

import io.flinkgpu.testing.LocalFlink;
import java.lang.management.ManagementFactory;
import java.lang.management.MemoryPoolMXBean;
import java.lang.management.MemoryType;
import java.time.Duration;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutionException;
import java.util.function.Consumer;
import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.api.common.JobID;
import org.apache.flink.core.execution.JobClient;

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

    /** The watcher sees the job several times a second. */
    static Measurement of(
            LocalFlink flink, long events, Callable<JobClient> start, Consumer<JobID> watcher)
            throws Exception {
        List<MemoryPoolMXBean> heap =
                ManagementFactory.getMemoryPoolMXBeans().stream()
                        .filter(pool -> pool.getType() == MemoryType.HEAP)
                        .toList();
        System.gc();
        heap.forEach(MemoryPoolMXBean::resetPeakUsage);
        Duration cpuBefore = cpuSoFar();
        JobClient job = start.call();
        CompletableFuture<JobExecutionResult> end = job.getJobExecutionResult();
        StatePeaks state = StatePeaks.NONE;
        for (; !end.isDone(); Thread.sleep(SAMPLE_MILLIS)) {
            state = state.sample(flink, job.getJobID());
            watcher.accept(job.getJobID());
        }
        JobExecutionResult result = end.get();
        Duration cpu = cpuSoFar().minus(cpuBefore);

        return new Measurement(
                result.getJobID(),
                events,
                Duration.ofMillis(result.getNetRuntime()),
                cpu,
                heap.stream().mapToLong(pool -> pool.getPeakUsage().getUsed()).sum(),
                checkpoints(flink, result.getJobID()),
                state);
    }

    /** Those that were completed. */
    static long checkpoints(LocalFlink flink, JobID job)
            throws InterruptedException, ExecutionException {
        return flink.cluster()
                .getArchivedExecutionGraph(job)
                .get()
                .getCheckpointStatsSnapshot()
                .getCounts()
                .getNumberOfCompletedCheckpoints();
    }

    static Duration cpuSoFar() {
        return ProcessHandle.current().info().totalCpuDuration().orElseThrow();
    }
}

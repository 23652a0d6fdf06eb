package io.flinkgpu.benchmarks.state;

import io.flinkgpu.benchmarks.console.ConsoleReport;
import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.state.tier.RowReader;
import io.flinkgpu.testing.internal.LocalKeyedState;
import io.flinkgpu.tools.common.TextTable;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Future;
import java.util.stream.DoubleStream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;

/**
 * The part {@code pool} of {@code bench state}. Two tasks spill to disk while two others read from
 * it, all through the same bounce buffers. It compares a pool of four buffers with a single buffer
 * of the same total size.
 */
record PoolContentionBench(TransferFixture fixture) {
    private static final int THREADS_OF_A_KIND = 2;

    private record Pool(int buffers, int mebibytes) {}

    void run(ConsoleReport report) throws Exception {
        report.line(
                "Two threads spilling and two reading, with no room on the device or the host:");
        SampleChunk sample = fixture.fullChunk();
        int chunks = Math.max(1, fixture.countOf(sample) / THREADS_OF_A_KIND);
        List<Pool> pools = List.of(new Pool(4, 32), new Pool(1, 128));
        double[] figures;
        try (Scope scope = new Scope()) {
            List<LocalKeyedState> filled = new ArrayList<>();
            for (int reader = 0; reader < THREADS_OF_A_KIND; reader++) {
                filled.add(scope.own(fixture.rocksDb()));
                try (SampleState state =
                        new SampleState(
                                fixture, fixture.withBudgets(0), filled.get(reader), sample)) {
                    state.add(chunks);
                }
            }
            figures =
                    fixture.medians(
                            () ->
                                    DoubleStream.concat(
                                                    DoubleStream.of(
                                                            round(
                                                                    pools.get(0),
                                                                    filled,
                                                                    sample,
                                                                    chunks)),
                                                    DoubleStream.of(
                                                            round(
                                                                    pools.get(1),
                                                                    filled,
                                                                    sample,
                                                                    chunks)))
                                            .toArray());
        }

        TextTable table = new TextTable("buffers", "longest wait ms", "spilled GB/s", "read GB/s");
        for (int index = 0; index < pools.size(); index++) {
            Pool pool = pools.get(index);
            table.add(
                    ConsoleReport.cells(
                            "%d of %d MiB|%.1f|%.2f|%.2f",
                            pool.buffers(),
                            pool.mebibytes(),
                            figures[3 * index],
                            figures[3 * index + 1],
                            figures[3 * index + 2]));
        }
        report.table(table);
        report.line(
                "The pool's longest wait is %.2f of the single buffer's.", figures[0] / figures[3]);
    }

    /**
     * Runs the four tasks once. Returns the longest wait for a buffer in milliseconds, and the
     * total rates of the spilling and of the reading tasks in GB a second. The readers go on until
     * both spilling tasks have ended.
     */
    private double[] round(Pool pool, List<LocalKeyedState> filled, SampleChunk sample, int chunks)
            throws Exception {
        Configuration config =
                fixture.withBudgets(0)
                        .set(GpuOptions.STATE_BOUNCE_BUFFERS, pool.buffers())
                        .set(
                                GpuOptions.STATE_BOUNCE_BUFFER_SIZE,
                                MemorySize.ofMebiBytes(pool.mebibytes()));
        CountDownLatch spilling = new CountDownLatch(THREADS_OF_A_KIND);
        ExecutorService threads = Executors.newCachedThreadPool();
        try (Scope scope = new Scope()) {
            // The shared tiers, which record the longest wait, exist only while some state is open.
            // This state keeps them until the wait has been read.
            SampleState watcher =
                    scope.own(new SampleState(fixture, config, filled.get(0), sample));
            List<Callable<Double>> tasks = new ArrayList<>();
            for (LocalKeyedState keyed : filled) {
                LocalKeyedState empty = scope.own(fixture.rocksDb());
                tasks.add(() -> spill(config, empty, sample, chunks, spilling));
                tasks.add(() -> read(config, keyed, sample, chunks, spilling));
            }
            List<Future<Double>> rates = threads.invokeAll(tasks);
            return new double[] {
                watcher.placement().tiers().bounceBuffers().longestWait().toNanos() / 1e6,
                rates.get(0).get() + rates.get(2).get(),
                rates.get(1).get() + rates.get(3).get()
            };
        } finally {
            threads.shutdown();
        }
    }

    private double spill(
            Configuration config,
            LocalKeyedState keyed,
            SampleChunk sample,
            int chunks,
            CountDownLatch spilling)
            throws Exception {
        try (SampleState state = new SampleState(fixture, config, keyed, sample)) {
            return TransferFixture.rate(chunks * sample.bytes(), () -> state.add(chunks));
        } finally {
            spilling.countDown();
        }
    }

    private double read(
            Configuration config,
            LocalKeyedState keyed,
            SampleChunk sample,
            int chunks,
            CountDownLatch spilling)
            throws Exception {
        try (SampleState state = new SampleState(fixture, config, keyed, sample)) {
            state.addStored(chunks);
            long start = System.nanoTime();
            long bytes = 0;
            do {
                state.readAll(RowReader.AfterRead.LEAVE);
                bytes += state.bytes();
            } while (spilling.getCount() > 0);
            return (double) bytes / (System.nanoTime() - start);
        }
    }
}

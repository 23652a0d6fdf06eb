package io.flinkgpu.benchmarks.state;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.state.PieceOptions;
import io.flinkgpu.testing.internal.LocalKeyedState;
import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.DoubleStream;
import java.util.stream.IntStream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.util.function.RunnableWithException;

/**
 * The engine, options, folder and sizes that the transfer benchmarks share, with helpers to time
 * them. It owns nothing that must be closed.
 *
 * @param bytes about how many bytes one timed transfer moves
 */
record TransferFixture(Engine engine, Configuration config, Path folder, long bytes, int runs) {
    static final int KEY_GROUPS = 128;
    static final MemorySize CHUNK = MemorySize.ofMebiBytes(31);

    /**
     * Returns the options with both the device and the host budget of table state set to this size.
     */
    Configuration withBudgets(long budget) {
        return new Configuration(config)
                .set(GpuOptions.STATE_DEVICE_SIZE, new MemorySize(budget))
                .set(GpuOptions.STATE_HOST_SIZE, new MemorySize(budget));
    }

    /**
     * Returns a chunk of the largest size, or a smaller one if a transfer would otherwise have
     * fewer than four chunks.
     */
    SampleChunk fullChunk() {
        return SampleChunk.of(Math.min(CHUNK.getBytes(), bytes / 4));
    }

    int countOf(SampleChunk chunk) {
        return (int) Math.max(1, bytes / chunk.bytes());
    }

    LocalKeyedState rocksDb() throws IOException {
        return LocalKeyedState.onRocksDb(
                KEY_GROUPS,
                KeyGroupRange.of(0, KEY_GROUPS - 1),
                List.of(),
                folder,
                PieceOptions.withDefaults(config),
                new PieceOptions(null));
    }

    /**
     * Calls {@code round} once to warm up, and then once for each timed run.
     *
     * @return the median of each figure that a round returns
     */
    double[] medians(Callable<double[]> round) throws Exception {
        int figures = round.call().length;
        List<double[]> rounds = new ArrayList<>();
        for (int run = 0; run < runs; run++) {
            rounds.add(round.call());
        }
        return IntStream.range(0, figures)
                .mapToDouble(figure -> median(rounds.stream().mapToDouble(each -> each[figure])))
                .toArray();
    }

    static double median(DoubleStream values) {
        double[] sorted = values.sorted().toArray();
        return (sorted[(sorted.length - 1) / 2] + sorted[sorted.length / 2]) / 2;
    }

    /** Runs the work, which moves this many bytes, and returns its rate in GB a second. */
    static double rate(long bytes, RunnableWithException work) throws Exception {
        long start = System.nanoTime();
        work.run();
        return (double) bytes / (System.nanoTime() - start);
    }
}

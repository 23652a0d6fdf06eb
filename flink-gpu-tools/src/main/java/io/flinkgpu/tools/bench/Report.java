package io.flinkgpu.tools.bench;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.cudf.CudfEngine;
import io.flinkgpu.core.memory.MemoryUse;
import io.flinkgpu.testing.LocalFlink;
import io.flinkgpu.tools.TextTable;
import java.io.PrintWriter;
import java.time.Duration;
import java.util.Collection;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import org.apache.flink.annotation.Internal;

/** Prints the figures of a benchmark, and what a reader must know to judge them. */
@Internal
public final class Report {

    private static final Duration FAIR_STOCK_TIME = Duration.ofSeconds(10);
    private static final Duration FAIR_GPU_TIME = Duration.ofSeconds(2);
    private static final double GIB = 1 << 30;

    private final PrintWriter out;

    public Report(PrintWriter out) {
        this.out = out;
    }

    @SuppressWarnings("AnnotateFormatMethod")
    public void line(String format, Object... arguments) {
        out.println(String.format(Locale.ROOT, format, arguments));
    }

    public void table(TextTable table) {
        table.print(out);
    }

    /** A row of a table, from a format with a bar between the cells. */
    @SuppressWarnings("AnnotateFormatMethod")
    public static List<String> cells(String format, Object... arguments) {
        return List.of(String.format(Locale.ROOT, format, arguments).split("\\|"));
    }

    void speeds(List<Measurement> stockRuns, List<Measurement> gpuRuns) {
        TextTable table =
                new TextTable(
                        "side",
                        "events",
                        "seconds",
                        "events/s",
                        "CPU s per million",
                        "peak heap GiB",
                        "checkpoints");
        stockRuns.forEach(run -> table.add(cells("stock Flink SQL", run)));
        gpuRuns.forEach(run -> table.add(cells("flink-gpu", run)));
        out.println();
        table.print(out);
        out.println();
        Measurement stock = Measurement.median(stockRuns);
        Measurement gpu = Measurement.median(gpuRuns);
        line(
                "Ratio of the medians: %.2f (%,.0f against %,.0f events a second)",
                gpu.eventsPerSecond() / stock.eventsPerSecond(),
                gpu.eventsPerSecond(),
                stock.eventsPerSecond());
        warnIfShort(List.of(List.of(stock, gpu)));
    }

    /** Each query has the median run of stock Flink, and then that of flink-gpu. */
    void ratios(Map<Query, List<Measurement>> medians) {
        TextTable table =
                new TextTable(
                        "query",
                        "stock events/s",
                        "flink-gpu events/s",
                        "ratio",
                        "stock CPU s per million",
                        "flink-gpu CPU s per million",
                        "flink-gpu peak heap GiB");
        medians.forEach(
                (query, sides) -> {
                    Measurement stock = sides.get(0);
                    Measurement gpu = sides.get(1);
                    table.add(
                            cells(
                                    "%s|%,.0f|%,.0f|%.2f|%.2f|%.2f|%.1f",
                                    query,
                                    stock.eventsPerSecond(),
                                    gpu.eventsPerSecond(),
                                    gpu.eventsPerSecond() / stock.eventsPerSecond(),
                                    stock.cpuSecondsPerMillion(),
                                    gpu.cpuSecondsPerMillion(),
                                    gpu.peakHeapBytes() / GIB));
                });
        out.println();
        table.print(out);
        out.println();
        warnIfShort(medians.values());
    }

    private void warnIfShort(Collection<List<Measurement>> pairs) {
        if (pairs.stream()
                .anyMatch(
                        sides ->
                                sides.get(0).time().compareTo(FAIR_STOCK_TIME) < 0
                                        || sides.get(1).time().compareTo(FAIR_GPU_TIME) < 0)) {
            line(
                    "Too short for a fair figure: stock needs %d s and flink-gpu %d s. Raise"
                            + " --events and --stock-events.",
                    FAIR_STOCK_TIME.toSeconds(), FAIR_GPU_TIME.toSeconds());
        }
    }

    private static List<String> cells(String side, Measurement run) {
        return cells(
                "%s|%,d|%.2f|%,.0f|%.2f|%.1f|%d",
                side,
                run.events(),
                run.seconds(),
                run.eventsPerSecond(),
                run.cpuSecondsPerMillion(),
                run.peakHeapBytes() / GIB,
                run.checkpoints());
    }

    void decoding(LocalFlink flink, List<Measurement> gpuRuns) {
        long onCpu =
                gpuRuns.stream()
                        .mapToLong(run -> flink.counter(run.job(), "numMessagesDecodedOnCpu"))
                        .sum();
        long onGpu =
                gpuRuns.stream()
                        .mapToLong(run -> flink.counter(run.job(), "numMessagesDecodedOnGpu"))
                        .sum();
        line(
                "Decoded on the CPU: %.4f%% (%,d of %,d messages)",
                100.0 * onCpu / (onCpu + onGpu), onCpu, onCpu + onGpu);
    }

    public void memory(Engine engine) {
        MemoryUse use = engine.memoryUse();
        if (engine.kernels().isEmpty()) {
            line(
                    "Peak Arrow memory: %.2f GiB of tables, %.2f GiB of host buffers",
                    use.peakTableBytes() / GIB, use.peakHostBytes() / GIB);
            return;
        }
        // The pool keeps what it has taken, so the use at the end is the peak.
        line(
                "Peak device memory: %.2f GiB with the CUDA context and any other process, %.2f GiB"
                        + " of it tables",
                CudfEngine.deviceBytesInUse() / GIB, use.peakTableBytes() / GIB);
        line("Rows whose expressions the kernel left to the host: %,d", engine.deferredRows());
        line(
                "Peak pinned memory: %.2f GiB, and %d buffers that did not fit the pool",
                use.peakHostBytes() / GIB, use.pageableBuffers());
    }
}

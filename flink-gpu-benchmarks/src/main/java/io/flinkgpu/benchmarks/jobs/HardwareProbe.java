package io.flinkgpu.benchmarks.jobs;

import com.sun.management.OperatingSystemMXBean;
import io.flinkgpu.benchmarks.results.Run;
import io.flinkgpu.core.engine.cudf.CudaDriver;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.stream.Stream;

/** Describes the machine that a benchmark runs on. */
final class HardwareProbe {
    private static final String MODEL = "model name";

    private HardwareProbe() {}

    static Run.Hardware describe() throws IOException {
        try (Stream<String> processors = Files.lines(Path.of("/proc/cpuinfo"))) {
            return new Run.Hardware(
                    CudaDriver.whyNoDevice().isEmpty() ? CudaDriver.device().name() : "",
                    processors
                            .filter(line -> line.startsWith(MODEL))
                            .map(line -> line.substring(line.indexOf(':') + 1).strip())
                            .findFirst()
                            .orElse(System.getProperty("os.arch")),
                    Runtime.getRuntime().availableProcessors(),
                    ManagementFactory.getPlatformMXBean(OperatingSystemMXBean.class)
                            .getTotalMemorySize());
        }
    }
}

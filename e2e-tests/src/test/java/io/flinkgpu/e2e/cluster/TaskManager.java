package io.flinkgpu.e2e.cluster;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** A TaskManager's process, and the port of its Prometheus reporter. */
record TaskManager(String id, Process process, int metricsPort) {
    /** Returns the lines of Prometheus samples that contain all these strings. */
    List<String> samples(String... parts) throws Exception {
        return FlinkRestClient.send(metricsPort, "GET", "/", "")
                .lines()
                .filter(line -> !line.startsWith("#") && Stream.of(parts).allMatch(line::contains))
                .toList();
    }

    /** Returns the sum of the samples whose lines contain all these strings. */
    long metric(String... parts) throws Exception {
        return (long)
                samples(parts).stream()
                        .mapToDouble(
                                line -> Double.parseDouble(line.substring(line.lastIndexOf(' '))))
                        .sum();
    }

    List<ProcessHandle> pythonWorkers() {
        return process.children()
                .filter(
                        child ->
                                child.info().commandLine().orElse("").contains("flink_gpu._worker"))
                .toList();
    }

    long residentBytes() throws IOException {
        return Files.readAllLines(Path.of("/proc/" + process.pid() + "/status")).stream()
                .filter(line -> line.startsWith("VmRSS"))
                .mapToLong(line -> Long.parseLong(line.replaceAll("\\D", "")) << 10)
                .sum();
    }

    /** Kills the process, as {@code kill -9} does. */
    void kill() {
        process.destroyForcibly().onExit().join();
    }
}

package io.flinkgpu.testing;

import io.flinkgpu.core.TaskRuntime;
import java.util.List;
import java.util.Map;
import java.util.Properties;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.JobID;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.Metric;
import org.apache.flink.metrics.MetricConfig;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.reporter.MetricReporter;
import org.apache.flink.metrics.reporter.MetricReporterFactory;

/**
 * The reporter of a {@link LocalFlink}. It keeps operators' counters beyond the end of their job.
 */
@Internal
public final class JobMetrics implements MetricReporterFactory, MetricReporter {
    private record Key(String job, String name) {}

    // Static, because Flink makes the instances.
    private static final Map<Key, List<Counter>> COUNTERS = new ConcurrentHashMap<>();
    private static final Map<String, Set<String>> ENGINES = new ConcurrentHashMap<>();

    static long total(JobID job, String name) {
        return COUNTERS.getOrDefault(new Key(job.toString(), name), List.of()).stream()
                .mapToLong(Counter::getCount)
                .sum();
    }

    static Set<String> engines(JobID job) {
        return Set.copyOf(ENGINES.getOrDefault(job.toString(), Set.of()));
    }

    @Override
    public MetricReporter createMetricReporter(Properties properties) {
        return this;
    }

    @Override
    public void notifyOfAddedMetric(Metric metric, String name, MetricGroup group) {
        String job = group.getAllVariables().get("<job_id>");
        if (job == null || !group.getAllVariables().containsKey("<operator_id>")) {
            return;
        }
        if (metric instanceof Counter counter) {
            COUNTERS.computeIfAbsent(new Key(job, name), key -> new CopyOnWriteArrayList<>())
                    .add(counter);
        } else if (metric instanceof Gauge<?> gauge && name.equals(TaskRuntime.ENGINE_GAUGE)) {
            ENGINES.computeIfAbsent(job, key -> ConcurrentHashMap.newKeySet())
                    .add(gauge.getValue().toString());
        }
    }

    @Override
    public void notifyOfRemovedMetric(Metric metric, String name, MetricGroup group) {}

    @Override
    public void open(MetricConfig config) {}

    @Override
    public void close() {}
}

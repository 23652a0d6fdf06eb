package io.flinkgpu.core.profile;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.resource.Resource;
import java.time.Duration;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;
import org.junit.jupiter.api.Test;

class StageClockTest {
    private static final long PAUSE = 20;

    private final Map<String, Gauge<?>> gauges = new HashMap<>();

    private StageClock clock(String operator) {
        return new StageClock(
                operator,
                0,
                new UnregisteredMetricsGroup() {
                    @Override
                    public MetricGroup addGroup(String name) {
                        return this;
                    }

                    @Override
                    public <T, G extends Gauge<T>> G gauge(String name, G gauge) {
                        gauges.put(operator + "." + name, gauge);
                        return gauge;
                    }
                });
    }

    private long millis(String gauge) {
        return (Long) gauges.get(gauge + "TimeMs").getValue();
    }

    @Test
    void eachMomentCountsOnceAndForTheInnermostStage() throws InterruptedException {
        StageClock first = clock("first");
        StageClock second = clock("second");

        long start = System.nanoTime();
        try (Resource outer = first.enter(Stage.HOST)) {
            Thread.sleep(PAUSE);
            try (Resource chained = second.enter(Stage.WRITE);
                    Resource copy = Stage.COPY.enter()) {
                Thread.sleep(PAUSE);
            }
            try (Resource gpu = Stage.GPU.enter()) {
                Thread.sleep(PAUSE);
            }
        }
        long elapsed = Duration.ofNanos(System.nanoTime() - start).toMillis();

        assertThat(List.of(millis("first.host"), millis("second.copy"), millis("first.gpu")))
                .allMatch(millis -> millis >= PAUSE);
        assertThat(List.of(millis("first.copy"), millis("second.gpu"), millis("first.wait")))
                .containsOnly(0L);
        assertThat(gauges.values().stream().mapToLong(gauge -> (Long) gauge.getValue()).sum())
                .isLessThanOrEqualTo(elapsed);
    }

    @Test
    void blockedTimeThatFlinkRoundsUpIsCarriedToTheNextInterval() {
        StageClock clock = clock("sender");

        // Ten waits of half a millisecond each. Flink's clock reports five of them as a whole
        // millisecond, and the others as 0.
        for (int wait = 0; wait < 10; wait++) {
            clock.addTime(Stage.WRITE, 500_000, wait % 2 == 0 ? 1_000_000 : 0);
        }

        assertThat(millis("sender.wait")).isEqualTo(5);
        assertThat(millis("sender.write")).isZero();
    }

    @Test
    void aProfilerSeesNestedRanges() {
        List<String> events = new CopyOnWriteArrayList<>();
        StageClock clock = clock("marked");
        StageClock.setProfiler(
                label -> {
                    events.add(label);
                    return () -> events.add("end of " + label);
                });
        try (Resource outer = clock.enter(Stage.HOST);
                Resource inner = Stage.GPU.enter()) {
            events.add("marked work");
        } finally {
            StageClock.setProfiler(label -> () -> {});
        }

        assertThat(events)
                .filteredOn(event -> event.contains("marked"))
                .containsExactly(
                        "marked: host",
                        "marked: gpu",
                        "marked work",
                        "end of marked: gpu",
                        "end of marked: host");
    }
}

package io.flinkgpu.core.profile;

import io.flinkgpu.core.resource.Resource;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicLongArray;
import java.util.function.BooleanSupplier;
import java.util.function.Function;
import org.apache.flink.annotation.Internal;
import org.apache.flink.metrics.Gauge;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.runtime.metrics.groups.TaskIOMetricGroup;
import org.apache.flink.streaming.api.graph.StreamConfig;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;

/**
 * Adds up the time that one thread spends on one operator, by {@link Stage}, and reports it as the
 * {@code gpuStage} metrics. The system clock is read a few times for each batch, and never for each
 * row.
 *
 * <p>Each GPU operator and source reader creates one, and a source creates a second for its fetcher
 * thread. Only the measured thread adds time, through its {@link ThreadStageTracker}. Any thread
 * may read the gauges. A clock needs no closing.
 */
@Internal
@SuppressWarnings("EnumOrdinal") // An index, which is never stored.
public final class StageClock {
    /** The metric group that holds the gauges. */
    public static final String METRIC_GROUP = "gpuStage";

    /** The metric group that encloses {@link #METRIC_GROUP} for a source's fetcher thread. */
    public static final String FETCHER_GROUP = "fetcher";

    private static final List<Stage> STAGES = List.of(Stage.values());

    private static volatile Function<String, Resource> profilerRanges = label -> () -> {};

    private final int position;
    private final List<String> labels;
    private final AtomicLongArray nanos = new AtomicLongArray(STAGES.size());

    /**
     * For each stage, the blocked nanoseconds that are still to be counted as waiting. Flink
     * measures blocked time in whole milliseconds, so it can exceed the interval in which it
     * occurred. The excess is taken from the next interval of that stage.
     */
    private final long[] carriedBlockedNanos = new long[STAGES.size()];

    /**
     * The time at which the thread entered {@link Stage#READ}, or 0 in any other stage. An idle
     * task stays in that stage, so the gauge of {@link Stage#WAIT} uses this to show a wait that
     * has not ended yet.
     */
    private volatile long readingSince;

    private volatile BooleanSupplier idle = () -> false;

    /**
     * Registers a gauge for each stage.
     *
     * @param position the operator's index in its chain, by which a profile sorts operators
     */
    public StageClock(String operator, int position, MetricGroup metrics) {
        this.position = position;
        this.labels = STAGES.stream().map(stage -> operator + ": " + stage.key()).toList();
        MetricGroup group = metrics.addGroup(METRIC_GROUP);
        STAGES.forEach(stage -> group.gauge(stage.key() + "TimeMs", new StageTimeGauge(stage)));
    }

    public static StageClock of(AbstractStreamOperator<?> operator) {
        StreamConfig config = operator.getOperatorConfig();
        return new StageClock(
                config.getOperatorName(), config.getChainIndex(), operator.getMetricGroup());
    }

    /**
     * Sets the profiler for the whole process. Whenever a stage is entered, the function opens a
     * range, such as one of NVTX, with the label "operator: stage".
     */
    public static void setProfiler(Function<String, Resource> profiler) {
        profilerRanges = profiler;
    }

    /**
     * Makes this the default clock of the task's thread. The time that the thread spends outside
     * all GPU operators then counts here, as reading or, while Flink reports the task as idle or
     * back-pressured, as waiting.
     *
     * <p>Each operator calls this when it opens. Flink opens a chain from its end, so the first
     * operator's call comes last and wins.
     */
    public void makeThreadDefault(Environment task) {
        TaskIOMetricGroup io = task.getMetricGroup().getIOMetricGroup();
        idle = io.getIdleTimeMsPerSecond()::isMeasuring;
        ThreadStageTracker.current()
                .setDefaultClock(
                        this,
                        Stage.READ,
                        () ->
                                io.getIdleTimeMsPerSecond().getAccumulatedCount()
                                        + io.getAccumulatedBackPressuredTimeMs());
    }

    /**
     * Makes this the default clock of a thread that the operator has started itself, such as a
     * fetcher. Time outside any other stage counts as waiting.
     */
    public void makeThreadDefault() {
        ThreadStageTracker.current().setDefaultClock(this, Stage.WAIT, () -> 0);
    }

    /**
     * Removes the current thread's default clock when its task's input has ended. Flink then waits
     * for a final checkpoint without reporting the task as idle, which would count as reading.
     */
    public static void endInput() {
        ThreadStageTracker.current().clearDefaultClock();
    }

    /** Counts the current thread's time as a stage of this operator, until the result is closed. */
    public Resource enter(Stage stage) {
        return ThreadStageTracker.current().enter(this, stage);
    }

    Resource openProfilerRange(Stage stage) {
        return profilerRanges.apply(labels.get(stage.ordinal()));
    }

    void begin(Stage stage, long now) {
        readingSince = stage == Stage.READ ? now : 0;
    }

    /** Adds an interval to a stage. The part in which the task was blocked counts as waiting. */
    void addTime(Stage stage, long elapsedNanos, long blockedNanos) {
        readingSince = 0;
        long toCountAsWait = carriedBlockedNanos[stage.ordinal()] + blockedNanos;
        long waited = Math.min(elapsedNanos, toCountAsWait);
        carriedBlockedNanos[stage.ordinal()] = toCountAsWait - waited;
        nanos.addAndGet(stage.ordinal(), elapsedNanos - waited);
        nanos.addAndGet(Stage.WAIT.ordinal(), waited);
    }

    /** The gauge of the total milliseconds in one stage. */
    public final class StageTimeGauge implements Gauge<Long> {
        private final Stage stage;

        /**
         * The highest value reported so far, which keeps the gauge from falling. An unfinished wait
         * is estimated together with the reading before it, and may later prove shorter.
         */
        private final AtomicLong highest = new AtomicLong();

        private StageTimeGauge(Stage stage) {
            this.stage = stage;
        }

        public Stage stage() {
            return stage;
        }

        public int position() {
            return position;
        }

        @Override
        public Long getValue() {
            long recorded = nanos.get(stage.ordinal());
            long since = readingSince;
            long unfinishedWait =
                    stage == Stage.WAIT && since != 0 && idle.getAsBoolean()
                            ? System.nanoTime() - since
                            : 0;
            return TimeUnit.NANOSECONDS.toMillis(
                    highest.accumulateAndGet(recorded + unfinishedWait, Math::max));
        }
    }
}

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
 * The time that one thread has spent on one operator, by {@link Stage}. It is read a few times for
 * each batch, and never for a row.
 */
@Internal
@SuppressWarnings("EnumOrdinal") // An index, which is never stored.
public final class StageClock {
    /** The group of the metrics. */
    public static final String GROUP = "gpuStage";

    /** The group above that, for the thread that fetches for a source. */
    public static final String FETCHER = "fetcher";

    private static final List<Stage> STAGES = List.of(Stage.values());

    private static volatile Function<String, Resource> ranges = label -> () -> {};

    private final int position;
    private final List<String> labels;
    private final AtomicLongArray nanos = new AtomicLongArray(STAGES.size());

    /**
     * Flink counts waits in whole milliseconds, so one may exceed its stage. The next makes up for
     * that.
     */
    private final long[] overdrawn = new long[STAGES.size()];

    /**
     * When the thread began to read its input, which may turn into a long wait; or 0 in another
     * stage.
     */
    private volatile long readingSince;

    private volatile BooleanSupplier idle = () -> false;

    /** The position orders the operators of a task. */
    public StageClock(String operator, int position, MetricGroup metrics) {
        this.position = position;
        this.labels = STAGES.stream().map(stage -> operator + ": " + stage.key()).toList();
        MetricGroup group = metrics.addGroup(GROUP);
        STAGES.forEach(stage -> group.gauge(stage.key() + "TimeMs", new Time(stage)));
    }

    public static StageClock of(AbstractStreamOperator<?> operator) {
        StreamConfig config = operator.getOperatorConfig();
        return new StageClock(
                config.getOperatorName(), config.getChainIndex(), operator.getMetricGroup());
    }

    /** Has each stage of this process open a range of a profiler's, by a label. */
    public static void markWith(Function<String, Resource> profiler) {
        ranges = profiler;
    }

    /**
     * Takes the time that the task's thread spends outside all operators, which goes into reading
     * its input and into waiting. Each operator calls this as it opens, and the first of the chain
     * does so last.
     */
    public void lead(Environment task) {
        TaskIOMetricGroup io = task.getMetricGroup().getIOMetricGroup();
        idle = io.getIdleTimeMsPerSecond()::isMeasuring;
        Timeline.current()
                .lead(
                        this,
                        Stage.READ,
                        () ->
                                io.getIdleTimeMsPerSecond().getAccumulatedCount()
                                        + io.getAccumulatedBackPressuredTimeMs());
    }

    /** The same for a thread of the operator's own, which waits unless it is in another stage. */
    public void lead() {
        Timeline.current().lead(this, Stage.WAIT, () -> 0);
    }

    /**
     * Called when a task's input has ended. Flink then waits for a last checkpoint, and does not
     * count that as idle.
     */
    public static void endInput() {
        Timeline.current().dropLead();
    }

    /** Has the thread work for this operator, until the result is closed. */
    public Resource enter(Stage stage) {
        return Timeline.current().enter(this, stage);
    }

    Resource mark(Stage stage) {
        return ranges.apply(labels.get(stage.ordinal()));
    }

    void begin(Stage stage, long now) {
        readingSince = stage == Stage.READ ? now : 0;
    }

    void book(Stage stage, long elapsed, long blocked) {
        readingSince = 0;
        long owed = overdrawn[stage.ordinal()] + blocked;
        long waited = Math.min(elapsed, owed);
        overdrawn[stage.ordinal()] = owed - waited;
        nanos.addAndGet(stage.ordinal(), elapsed - waited);
        nanos.addAndGet(Stage.WAIT.ordinal(), waited);
    }

    /** A stage's metric. */
    public final class Time implements Gauge<Long> {
        private final Stage stage;

        /**
         * A wait that is under way counts with the reading before it, and may later prove shorter.
         */
        private final AtomicLong highest = new AtomicLong();

        private Time(Stage stage) {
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
            long booked = nanos.get(stage.ordinal());
            long since = readingSince;
            long underWay =
                    stage == Stage.WAIT && since != 0 && idle.getAsBoolean()
                            ? System.nanoTime() - since
                            : 0;
            return TimeUnit.NANOSECONDS.toMillis(
                    highest.accumulateAndGet(booked + underWay, Math::max));
        }
    }
}

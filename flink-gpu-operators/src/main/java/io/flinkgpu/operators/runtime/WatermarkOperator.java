package io.flinkgpu.operators.runtime;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import java.time.Duration;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/**
 * Emits the greatest watermark of the rows so far, in place of those of its input. The first two
 * columns are each row's watermark and its event time, as BIGINTs.
 */
@Internal
public final class WatermarkOperator extends GpuOperator<GpuTable, GpuTable> {
    private static final long serialVersionUID = 1L;

    /** Idleness is counted in steps, so that a task that stood still does not seem silent. */
    private static final int STEPS = 4;

    private final long idleMillis;
    private transient long watermark;
    private transient long emitted;
    private transient int silentSteps;
    private transient boolean idle;

    /** With no positive timeout it is idle only when its input is. */
    public WatermarkOperator(JobOptions options, Duration idleness) {
        super(options);
        this.idleMillis = idleness.toMillis();
    }

    @Override
    public void open() throws Exception {
        super.open();
        // Flink's own assigner starts here too, and so emits no watermark before 1970.
        watermark = 0;
        long interval = getExecutionConfig().getAutoWatermarkInterval();
        if (interval > 0) {
            var unused =
                    getProcessingTimeService()
                            .scheduleWithFixedDelay(now -> emit(), interval, interval);
        }
        if (idleMillis > 0) {
            long step = Math.max(1, idleMillis / STEPS);
            var unused =
                    getProcessingTimeService()
                            .scheduleWithFixedDelay(now -> countSilence(), step, step);
        }
    }

    private void countSilence() throws Exception {
        boolean backPressured =
                getContainingTask()
                        .getEnvironment()
                        .getMetricGroup()
                        .getIOMetricGroup()
                        .getSoftBackPressuredTimePerSecond()
                        .isMeasuring();
        if (!backPressured && !idle && ++silentSteps > STEPS) {
            emit();
            processWatermarkStatus(WatermarkStatus.IDLE);
        }
    }

    @Override
    protected void receive(StreamRecord<GpuTable> element) throws Exception {
        HostTable times;
        try (GpuTable both = engine().select(element.getValue(), List.of(List.of(0), List.of(1)))) {
            times = both.toHost();
        }
        checkArgument(
                times.column(1).nullCount() == 0,
                "A row's event time is NULL. Give the time attribute a value for such rows, as with"
                        + " COALESCE.");
        silentSteps = 0;
        processWatermarkStatus(WatermarkStatus.ACTIVE);
        output.collect(element);
        HostColumn marks = times.column(0);
        long latest = watermark;
        for (int row = 0; row < marks.rows(); row++) {
            latest = marks.isNull(row) ? latest : Math.max(latest, marks.getLong(row));
        }
        advance(latest);
    }

    /**
     * As in Flink, a step in event time that is longer than the interval does not wait for that.
     */
    private void advance(long time) throws Exception {
        watermark = Math.max(watermark, time);
        if (watermark - emitted > getExecutionConfig().getAutoWatermarkInterval()) {
            emit();
        }
    }

    private void emit() throws Exception {
        if (watermark > emitted) {
            emitted = watermark;
            processWatermarkStatus(WatermarkStatus.ACTIVE);
            output.emitWatermark(new Watermark(watermark));
        }
    }

    @Override
    public void processWatermark(Watermark mark) throws Exception {
        if (mark.getTimestamp() == Long.MAX_VALUE) {
            advance(Long.MAX_VALUE);
        }
    }

    @Override
    public void processWatermarkStatus(WatermarkStatus status) throws Exception {
        if (status.isIdle() != idle) {
            idle = status.isIdle();
            super.processWatermarkStatus(status);
        }
    }
}

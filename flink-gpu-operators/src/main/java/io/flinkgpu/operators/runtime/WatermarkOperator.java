package io.flinkgpu.operators.runtime;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Indexes;
import java.time.Duration;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;

/**
 * Emits the greatest watermark of the rows so far, in place of those of its input. The first two
 * columns are each row's watermark and its event time, as BIGINTs.
 *
 * <p>Flink's assigner emits a watermark at once when that has advanced by more than the interval,
 * so the rows that it makes late are the same in every run. This one cuts a table before such a
 * row.
 */
@Internal
public final class WatermarkOperator extends GpuOperator<GpuTable, GpuTable> {
    private static final long serialVersionUID = 1L;

    /** Idleness is counted in steps, so that a task that stood still does not seem silent. */
    private static final int STEPS = 4;

    private final long idleMillis;
    private final LatenessRules downstream = new LatenessRules();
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
                            .scheduleWithFixedDelay(now -> emit(watermark), interval, interval);
        }
        if (idleMillis > 0) {
            long step = Math.max(1, idleMillis / STEPS);
            var unused =
                    getProcessingTimeService()
                            .scheduleWithFixedDelay(now -> countSilence(), step, step);
        }
    }

    LatenessRules downstream() {
        return downstream;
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
            emit(watermark);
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
        GpuTable table = element.getValue();
        HostColumn marks = times.column(0);
        long interval = getExecutionConfig().getAutoWatermarkInterval();
        // The last watermark that Flink's assigner would have emitted by this row.
        long due = emitted;
        int from = 0;
        for (int row = 0; row < marks.rows(); row++) {
            if (due > emitted
                    && downstream.mustPrecede(times.column(1).getLong(row), emitted, due)) {
                emitRows(table, from, row);
                emit(due);
                from = row;
            }
            watermark = marks.isNull(row) ? watermark : Math.max(watermark, marks.getLong(row));
            due = watermark - due > interval ? watermark : due;
        }
        emitRows(table, from, marks.rows());
        emit(due);
    }

    private void emitRows(GpuTable table, int from, int to) {
        try (GpuTable rows =
                to - from == table.rowCount()
                        ? table.retain()
                        : engine().gather(table, Indexes.range(from, to))) {
            output.collect(new StreamRecord<>(rows));
        }
    }

    private void emit(long time) throws Exception {
        if (time > emitted) {
            emitted = time;
            processWatermarkStatus(WatermarkStatus.ACTIVE);
            output.emitWatermark(new Watermark(time));
        }
    }

    @Override
    public void processWatermark(Watermark mark) throws Exception {
        if (mark.getTimestamp() == Long.MAX_VALUE) {
            watermark = Long.MAX_VALUE;
            emit(watermark);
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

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
 * SQL's watermark assigner for tables. It emits the greatest watermark of the rows so far, and
 * drops the watermarks of its input, except the final one. The first two columns of its input are
 * each row's watermark and event time, as BIGINTs.
 *
 * <p>Flink's assigner emits a watermark at once when it has advanced by more than the
 * auto-watermark interval, so the rows that it makes late are the same in every run. To make the
 * same rows late, this operator splits a table before such a row, and emits the watermark in
 * between.
 */
@Internal
public final class WatermarkOperator extends GpuOperator<GpuTable, GpuTable> {
    private static final long serialVersionUID = 1L;

    /**
     * The idle timeout is counted in this many timer firings, so that a task that was stalled does
     * not seem idle.
     */
    private static final int IDLE_CHECKS = 4;

    private final long idleMillis;
    private final LatenessRules downstream = new LatenessRules();
    private transient long watermark;
    private transient long emittedWatermark;
    private transient int checksWithoutRows;
    private transient boolean idle;

    /**
     * Creates the operator.
     *
     * @param idleness how long it may be without rows before it becomes idle. If this is not
     *     positive, it is idle only when its input is.
     */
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
            long step = Math.max(1, idleMillis / IDLE_CHECKS);
            var unused =
                    getProcessingTimeService()
                            .scheduleWithFixedDelay(now -> checkIdleness(), step, step);
        }
    }

    LatenessRules downstream() {
        return downstream;
    }

    private void checkIdleness() throws Exception {
        boolean backPressured =
                getContainingTask()
                        .getEnvironment()
                        .getMetricGroup()
                        .getIOMetricGroup()
                        .getSoftBackPressuredTimePerSecond()
                        .isMeasuring();
        if (!backPressured && !idle && ++checksWithoutRows > IDLE_CHECKS) {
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
        checksWithoutRows = 0;
        processWatermarkStatus(WatermarkStatus.ACTIVE);
        GpuTable table = element.getValue();
        HostColumn marks = times.column(0);
        long interval = getExecutionConfig().getAutoWatermarkInterval();
        // The last watermark that Flink's assigner would have emitted by this row.
        long due = emittedWatermark;
        int from = 0;
        for (int row = 0; row < marks.rows(); row++) {
            if (due > emittedWatermark
                    && downstream.mustPrecede(
                            times.column(1).getLong(row), emittedWatermark, due)) {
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
        if (time > emittedWatermark) {
            emittedWatermark = time;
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

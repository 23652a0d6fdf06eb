package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import java.util.concurrent.ScheduledFuture;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.tasks.ProcessingTimeService;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;
import org.jspecify.annotations.Nullable;

/**
 * Collects its input into batches. No row waits across a checkpoint.
 *
 * <p>A watermark waits with the rows before it, so that it neither overtakes them nor cuts batches
 * small. Later rows may join the batch and so overtake the watermark, but not one that the
 * watermark makes late, here or {@link LatenessRules downstream}: the batch ends before that row.
 */
@Internal
public abstract class BufferingOperator<I> extends GpuOperator<I, GpuTable>
        implements BoundedOneInput {
    private static final long serialVersionUID = 1L;

    private final LatenessRules downstream = new LatenessRules();

    /** The last watermark of the input that has been passed on. */
    private long passed = Long.MIN_VALUE;

    private transient @Nullable Watermark heldBack;

    private transient @Nullable ScheduledFuture<?> lingerTimer;

    private transient boolean waiting;

    protected BufferingOperator(JobOptions options) {
        super(options);
    }

    /** Works on the rows that wait, of which there is at least one, and forgets them. */
    protected abstract void processBatch() throws Exception;

    /** Called once the rows before a watermark are done. */
    protected void advanceTo(long watermark) {}

    /** How far the results' times may be behind the input's watermark. */
    protected long watermarkDelay() {
        return 0;
    }

    /** Whether its results have the event time of its input rows, late ones included. */
    protected boolean passesEventTime() {
        return false;
    }

    /**
     * Whether a watermark may make any of some rows late.
     *
     * @param earliest see {@link KeyedPiece#earliest}
     */
    protected boolean mayBeLate(long earliest, long watermark) {
        return earliest <= watermark;
    }

    final LatenessRules downstream() {
        return downstream;
    }

    /** Whether a watermark waits, so that a subclass must call {@link #beforeRow}. */
    protected final boolean holdsWatermark() {
        return heldBack != null;
    }

    /** Ends the batch if a row of this event time must not overtake the watermark that waits. */
    protected final void beforeRow(long time) throws Exception {
        if (heldBack != null && downstream.mustPrecede(time, passed, heldBack.getTimestamp())) {
            flush();
        }
    }

    /** For an operator behind a shuffle, whose rows wait with its {@link #receiver}. */
    protected final void buffer(KeyedPiece piece) throws Exception {
        if (piece.earliest() == KeyedPiece.UNKNOWN_TIME) {
            beforeRow(KeyedPiece.UNKNOWN_TIME);
        } else if (heldBack != null && mayBeLate(piece.earliest(), heldBack.getTimestamp())) {
            flush();
        }
        receiver().add(piece);
        if (!receiver().isEmpty()) {
            buffered(receiver().isFull());
        }
    }

    /** A subclass calls this after each addition, and says whether the batch is now full. */
    protected final void buffered(boolean full) throws Exception {
        waiting = true;
        if (full) {
            flush();
        } else if (lingerTimer == null) {
            ProcessingTimeService clock = getProcessingTimeService();
            lingerTimer =
                    clock.registerTimer(
                            clock.getCurrentProcessingTime() + limits().linger().toMillis(),
                            now -> flush());
        }
    }

    @Override
    public final void processWatermark(Watermark watermark) throws Exception {
        heldBack = watermark;
        if (!waiting || downstream.needEveryWatermark()) {
            flush();
        }
    }

    @Override
    public final void processWatermarkStatus(WatermarkStatus status) throws Exception {
        flush();
        super.processWatermarkStatus(status);
    }

    @Override
    public final void prepareSnapshotPreBarrier(long checkpointId) throws Exception {
        flush();
    }

    @Override
    public final void endInput() throws Exception {
        flush();
    }

    private void flush() throws Exception {
        if (lingerTimer != null) {
            lingerTimer.cancel(false);
            lingerTimer = null;
        }
        try (Resource stage = working()) {
            if (waiting) {
                waiting = false;
                processBatch();
            }
            if (heldBack != null) {
                long time = heldBack.getTimestamp();
                passed = time;
                advanceTo(time);
                long delay = time == Long.MAX_VALUE ? 0 : watermarkDelay();
                super.processWatermark(
                        new Watermark(Math.max(time, Long.MIN_VALUE + delay) - delay));
                heldBack = null;
            }
        }
    }
}

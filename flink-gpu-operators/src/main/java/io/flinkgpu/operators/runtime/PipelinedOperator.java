package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.runtime.BatchSizer;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.operators.MailboxExecutor;
import org.apache.flink.streaming.api.operators.BoundedOneInput;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.watermarkstatus.WatermarkStatus;
import org.apache.flink.util.IOUtils;
import org.jspecify.annotations.Nullable;

/**
 * Lets its task go on with the next batches while a function in another process works on one.
 * Batches leave in their order, a watermark waits behind those before it, and none waits across a
 * checkpoint. A batch that waits for nothing leaves at once.
 *
 * <p>A batch that waits hides its time from whoever has cut it. So the task goes on only after one
 * that is no larger than those which have proved quick.
 */
@Internal
public abstract class PipelinedOperator extends GpuOperator<GpuTable, GpuTable>
        implements BoundedOneInput {
    private static final long serialVersionUID = 1L;

    /** One with the function, and one that it finds when it is done. */
    private static final int MAX_WAITING = 2;

    /** The work on one batch. */
    interface Work extends Resource {
        /**
         * Takes the result of the last call, for which it may wait, and goes on through the next.
         *
         * @return that call's end; or null if there is no more to call
         */
        @Nullable CompletableFuture<?> proceed();

        /** The rows to emit, for the caller to close. */
        GpuTable finish();

        /** Whether it has put off some rows, since the results of all would be too large. */
        default boolean hasLaterParts() {
            return false;
        }

        /** After {@link #finish}, turns to the next of those rows, with which it must proceed. */
        default void nextPart() {}
    }

    private static final class Batch {
        final Work work;
        final int rows;
        final long began;
        long resultBytes;
        @Nullable CompletableFuture<?> awaited;
        @Nullable Watermark behind;

        Batch(Work work, int rows, long began) {
            this.work = work;
            this.rows = rows;
            this.began = began;
        }
    }

    private final Deque<Batch> waiting = new ArrayDeque<>();
    private transient MailboxExecutor mailbox;
    private transient BatchSizer quickBatches;
    private transient Slicer slicer;

    PipelinedOperator(JobOptions options) {
        super(options);
    }

    abstract Work begin(GpuTable table);

    @Override
    public void open() throws Exception {
        super.open();
        slicer = new Slicer(engine(), limits());
        quickBatches = newSizer();
        mailbox =
                getContainingTask()
                        .getMailboxExecutorFactory()
                        .createExecutor(getOperatorConfig().getChainIndex());
    }

    @Override
    protected final void receive(StreamRecord<GpuTable> element) throws Exception {
        if (functions().isEmpty()) {
            start(element.getValue());
        } else {
            slicer.forEach(element.getValue(), this::start);
        }
    }

    private void start(GpuTable table) throws Exception {
        long began = System.nanoTime();
        waiting.add(new Batch(begin(table), table.rowCount(), began));
        proceed(waiting.getLast());
        // The rows that were put off must reach their first call before those of the next batch.
        boolean mayWait =
                table.rowCount() <= quickBatches.rows() && !waiting.getLast().work.hasLaterParts();
        emitUntil(mayWait ? MAX_WAITING : 0);
    }

    private void proceed(Batch batch) {
        CompletableFuture<?> awaited = batch.work.proceed();
        batch.awaited = awaited;
        if (awaited != null && !awaited.isDone()) {
            // A task that has ended rejects the mail, and nobody minds.
            var unused =
                    awaited.whenComplete(
                            (result, failure) ->
                                    mailbox.execute(
                                            () -> emitUntil(MAX_WAITING), "A function's result"));
        }
    }

    /**
     * Emits what is ready, and waits until at most so many batches are left. Only the oldest goes
     * beyond its first call, so that each function sees the batches in their order.
     */
    private void emitUntil(int left) throws Exception {
        try (Resource stage = working()) {
            while (!waiting.isEmpty()) {
                Batch oldest = waiting.getFirst();
                if (oldest.awaited == null) {
                    emitPart(oldest);
                } else if (oldest.awaited.isDone() || waiting.size() > left) {
                    proceed(oldest);
                } else {
                    return;
                }
            }
        }
    }

    private void emitPart(Batch batch) throws Exception {
        boolean last;
        try (Workspace work = workspace()) {
            GpuTable result = work.own(batch.work.finish());
            batch.resultBytes += result.sizeInBytes();
            last = !batch.work.hasLaterParts();
            if (last) {
                waiting.remove().work.close();
            }
            emit(work, result);
        }
        if (!last) {
            batch.work.nextPart();
            proceed(batch);
            return;
        }
        slicer.observe(batch.rows, batch.resultBytes);
        quickBatches.record(batch.rows, System.nanoTime() - batch.began);
        if (batch.behind != null) {
            super.processWatermark(batch.behind);
        }
    }

    void emit(Workspace work, GpuTable result) {
        if (result.rowCount() > 0) {
            output.collect(new StreamRecord<>(result));
        }
    }

    @Override
    public final void processWatermark(Watermark watermark) throws Exception {
        if (waiting.isEmpty()) {
            super.processWatermark(watermark);
        } else {
            waiting.getLast().behind = watermark;
        }
    }

    @Override
    public final void processWatermarkStatus(WatermarkStatus status) throws Exception {
        emitUntil(0);
        super.processWatermarkStatus(status);
    }

    @Override
    public final void prepareSnapshotPreBarrier(long checkpointId) throws Exception {
        emitUntil(0);
    }

    @Override
    public final void endInput() throws Exception {
        emitUntil(0);
    }

    @Override
    public final void close() throws Exception {
        List<AutoCloseable> all =
                new ArrayList<>(waiting.stream().map(batch -> batch.work).toList());
        waiting.clear();
        all.add(super::close);
        IOUtils.closeAll(all);
    }
}

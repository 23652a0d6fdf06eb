package io.flinkgpu.kafka.source;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.plan.SourcePlan;
import java.io.IOException;
import java.time.Duration;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.common.eventtime.Watermark;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplitState;
import org.apache.flink.core.io.InputStatus;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Emits each batch as one table. Its offsets advance in the same call, so a checkpoint never sees
 * half a batch, and messages that wait with the fetcher are read again after a restore.
 */
final class TableReader implements SourceReader<GpuTable, KafkaPartitionSplit> {
    private final SourcePlan plan;
    private final BatchDecoder decoder;
    private final BatchQueue queue;
    private final Fetcher fetcher;
    private final @Nullable OffsetCommits commits;
    private final Map<String, KafkaPartitionSplitState> splits = new HashMap<>();

    /** Completes when a reader that has never had a split has been so for the idleness timeout. */
    private final CompletableFuture<Void> unassignedTooLong = new CompletableFuture<>();

    private boolean markedUnassigned;
    private boolean noMoreSplits;

    TableReader(
            SourcePlan plan,
            BatchDecoder decoder,
            BatchQueue queue,
            Fetcher fetcher,
            @Nullable OffsetCommits commits) {
        this.plan = plan;
        this.decoder = decoder;
        this.queue = queue;
        this.fetcher = fetcher;
        this.commits = commits;
    }

    @Override
    public void start() {
        fetcher.start();
        if (plan.idleness() != null) {
            var unused =
                    unassignedTooLong
                            .completeOnTimeout(
                                    null, plan.idleness().toMillis(), TimeUnit.MILLISECONDS)
                            .thenRun(queue::wakeReader);
        }
    }

    @Override
    public InputStatus pollNext(ReaderOutput<GpuTable> output) throws IOException {
        Optional<Batch> next = queue.poll();
        if (next.isPresent()) {
            try (Batch batch = next.get()) {
                emit(batch, output);
            }
        }
        if (splits.isEmpty() && noMoreSplits) {
            // Flink would withhold the final watermark of an idle source.
            output.markActive();
            return InputStatus.END_OF_INPUT;
        }
        if (splits.isEmpty() && unassignedTooLong.isDone() && !markedUnassigned) {
            markedUnassigned = true;
            output.markIdle();
        }
        return next.isPresent() ? InputStatus.MORE_AVAILABLE : InputStatus.NOTHING_AVAILABLE;
    }

    private void emit(Batch batch, ReaderOutput<GpuTable> output) throws IOException {
        if (batch.messages.count() > 0) {
            emitRows(batch, output);
        }
        batch.idle.forEach(partition -> outputOf(partition, output).markIdle());
        for (String id : batch.finished) {
            KafkaPartitionSplit split = requireNonNull(splits.remove(id)).toKafkaPartitionSplit();
            output.releaseOutputForSplit(id);
            if (commits != null) {
                commits.note(split);
            }
        }
    }

    private void emitRows(Batch batch, ReaderOutput<GpuTable> output) throws IOException {
        Map<TopicPartition, Long> nextOffsets = new HashMap<>();
        for (int run = 0; run < batch.runs.size(); run++) {
            nextOffsets.put(
                    batch.runs.get(run).partition(), batch.offset(batch.endOf(run) - 1) + 1);
        }
        try (BatchDecoder.Rows rows = decoder.decode(batch)) {
            if (rows.table().rowCount() > 0) {
                output.collect(rows.table());
            }
            // All become active before any advances, or the first would pull the watermark along.
            nextOffsets.keySet().forEach(partition -> outputOf(partition, output).markActive());
            Duration delay = plan.delay();
            if (delay != null) {
                rows.latestTimes()
                        .forEach(
                                (partition, time) ->
                                        outputOf(partition, output)
                                                .emitWatermark(watermark(time, delay.toMillis())));
            }
        }
        nextOffsets.forEach(
                (partition, offset) ->
                        requireNonNull(splits.get(KafkaPartitionSplit.toSplitId(partition)))
                                .setCurrentOffset(offset));
    }

    /** A further row may have the same time, so the watermark stays a millisecond short of it. */
    private static Watermark watermark(long latestTime, long delay) {
        return new Watermark(
                latestTime <= Long.MIN_VALUE + delay ? Long.MIN_VALUE : latestTime - delay - 1);
    }

    /** Flink takes the minimum over these outputs, and aligns them. */
    private static SourceOutput<GpuTable> outputOf(
            TopicPartition partition, ReaderOutput<GpuTable> output) {
        return output.createOutputForSplit(KafkaPartitionSplit.toSplitId(partition));
    }

    @Override
    public CompletableFuture<Void> isAvailable() {
        return queue.available();
    }

    @Override
    public void addSplits(List<KafkaPartitionSplit> added) {
        added.forEach(split -> splits.put(split.splitId(), new KafkaPartitionSplitState(split)));
        fetcher.addSplits(List.copyOf(added));
    }

    @Override
    public void notifyNoMoreSplits() {
        noMoreSplits = true;
        queue.wakeReader();
    }

    @Override
    public void pauseOrResumeSplits(Collection<String> toPause, Collection<String> toResume) {
        fetcher.pauseOrResume(List.copyOf(toPause), List.copyOf(toResume));
    }

    @Override
    public List<KafkaPartitionSplit> snapshotState(long checkpointId) {
        List<KafkaPartitionSplit> snapshot =
                splits.values().stream()
                        .map(KafkaPartitionSplitState::toKafkaPartitionSplit)
                        .toList();
        if (commits != null) {
            commits.snapshot(checkpointId, snapshot);
        }
        return snapshot;
    }

    @Override
    public void notifyCheckpointComplete(long checkpointId) {
        if (commits != null) {
            commits.commit(checkpointId, fetcher);
        }
    }

    @Override
    public void close() {
        queue.close();
        fetcher.close();
    }
}

package io.flinkgpu.kafka.reader;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.BatchSizer;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.profile.StageClock;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.kafka.source.Undecodables;
import io.flinkgpu.operators.plan.SourcePlan;
import io.flinkgpu.operators.runtime.RowCounts;
import java.io.IOException;
import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.TimeUnit;
import org.apache.flink.api.connector.source.ReaderOutput;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplit;
import org.apache.flink.connector.kafka.source.split.KafkaPartitionSplitState;
import org.apache.flink.core.io.InputStatus;
import org.apache.flink.runtime.execution.Environment;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * Emits each batch as one table. Its offsets advance in the same call, so a checkpoint never sees
 * half a batch, and messages that wait with the fetcher are read again after a restore.
 */
final class TableReader implements SourceReader<GpuTable, KafkaPartitionSplit> {
    private final SourcePlan plan;
    private final Environment task;
    private final StageClock stages;
    private final RowCounts counts;
    private final BatchDecoder decoder;
    private final BatchSizer sizer;
    private final SplitWatermarks watermarks;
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
            Environment task,
            StageClock stages,
            RowCounts counts,
            BatchDecoder decoder,
            BatchSizer sizer,
            BatchQueue queue,
            Fetcher fetcher,
            @Nullable OffsetCommits commits) {
        this.plan = plan;
        this.task = task;
        this.stages = stages;
        this.counts = counts;
        this.decoder = decoder;
        this.sizer = sizer;
        this.watermarks = new SplitWatermarks(plan, queue::wakeReader);
        this.queue = queue;
        this.fetcher = fetcher;
        this.commits = commits;
    }

    @Override
    public void start() {
        stages.lead(task);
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
            try (Resource stage = stages.enter(Stage.HOST);
                    Resource measurement = sizer.measure();
                    Batch batch = next.get()) {
                sizer.begin(batch.count());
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
        Map<TopicPartition, Long> latestTimes = Map.of();
        if (batch.count() > 0) {
            try (BatchDecoder.Rows rows = decoder.decode(batch)) {
                // Flink measures its emit lag from this time, which no operator takes for a row's.
                long timestamp = batch.timestamp(batch.count() - 1);
                if (!rows.setAside().isEmpty()) {
                    GpuTable aside = Undecodables.toTable(rows.setAside());
                    output.collect(aside, timestamp);
                    counts.emitted(aside);
                }
                if (rows.table().rowCount() > 0) {
                    output.collect(rows.table(), timestamp);
                    counts.emitted(rows.table());
                }
                latestTimes = rows.latestTimes();
            }
        }
        for (int run = 0; run < batch.runs.size(); run++) {
            String id = KafkaPartitionSplit.toSplitId(batch.runs.get(run).partition());
            requireNonNull(splits.get(id)).setCurrentOffset(batch.offset(batch.endOf(run) - 1) + 1);
        }
        watermarks.update(latestTimes, batch.listened, output);
        for (String id : batch.finished) {
            KafkaPartitionSplit split = requireNonNull(splits.remove(id)).toKafkaPartitionSplit();
            watermarks.finish(split.getTopicPartition());
            output.releaseOutputForSplit(id);
            if (commits != null) {
                commits.note(split);
            }
        }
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
        watermarks.pauseOrResume(toPause, toResume);
        fetcher.pauseOrResume(partitionsOf(toPause), partitionsOf(toResume));
    }

    private List<TopicPartition> partitionsOf(Collection<String> ids) {
        return ids.stream()
                .map(splits::get)
                .filter(Objects::nonNull)
                .map(KafkaPartitionSplit::getTopicPartition)
                .toList();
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

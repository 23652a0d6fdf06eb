package io.flinkgpu.operators.shuffle;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.runtime.TaskRuntime;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.GpuTableSerializer;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.state.store.GroupKeySerializer;
import io.flinkgpu.state.store.KeyGroups;
import io.flinkgpu.state.table.TableStateSpec;
import java.nio.IntBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.concurrent.ExecutionException;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.metrics.Counter;
import org.apache.flink.runtime.io.network.api.writer.ResultPartitionWriter;
import org.apache.flink.runtime.metrics.TimerGauge;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.graph.NonChainedOutput;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.Output;
import org.apache.flink.streaming.api.transformations.PartitionTransformation;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.tasks.StreamTask;
import org.apache.flink.util.FlinkRuntimeException;
import org.jspecify.annotations.Nullable;

/**
 * The sending side of a shuffle. {@link #route} finds the target subtask of each row, and {@link
 * #send} emits one or a few {@link KeyedPiece}s for each target. A target in the same process gets
 * its rows through its {@link HandOverInbox}, and any other as bytes.
 *
 * <p>Each sending operator creates its own instance when it opens, and uses it on the task's
 * thread. It holds no tables between calls, and needs no closing.
 *
 * @see ShuffleReceiver
 */
@Internal
public final class ShuffleSender {

    /**
     * A table whose first column is the key group, with its rows grouped by target subtask. The
     * rows of a target keep their order.
     */
    public record Routed(GpuTable table, Grouping targets) {
        private int rowsOf(int target) {
            return targets.starts()[target + 1] - targets.starts()[target];
        }
    }

    private final Engine engine;
    private final ResultPartitionWriter writer;
    private final boolean handsOver;
    private final TimerGauge backPressure;
    private final Counter handedOver;

    /** For each key group, an integer key that Flink assigns to that key group. */
    private final int[] representatives;

    private final List<KeyGroupRange> targets;
    private final int[] targetOfGroup;
    private final long sender = UUID.randomUUID().getLeastSignificantBits();
    private boolean receiversStarted;

    /**
     * Creates the sender for an operator whose only output is an {@link #exchange}. The numbers of
     * channels and key groups come from the running task, because a restore or the adaptive
     * scheduler can change those of the job graph.
     */
    public ShuffleSender(AbstractStreamOperator<KeyedPiece> operator, TaskRuntime runtime) {
        StreamTask<?, ?> task = operator.getContainingTask();
        List<Integer> senders =
                task
                        .getConfiguration()
                        .getVertexNonChainedOutputs(operator.getUserCodeClassloader())
                        .stream()
                        .map(NonChainedOutput::getSourceNodeId)
                        .toList();
        engine = runtime.engine();
        Integer operatorId = operator.getOperatorConfig().getVertexID();
        checkState(
                Collections.frequency(senders, operatorId) == 1,
                "The sending operator of a shuffle must have exactly one network output.");
        writer = task.getEnvironment().getWriter(senders.indexOf(operatorId));
        handsOver = runtime.config().get(GpuOptions.SHUFFLE_HAND_OVER);
        backPressure =
                task.getEnvironment()
                        .getMetricGroup()
                        .getIOMetricGroup()
                        .getHardBackPressuredTimePerSecond();
        handedOver = operator.getMetricGroup().counter("numRecordsHandedOver");
        int keyGroups = writer.getNumTargetKeyGroups();
        int channels = writer.getNumberOfSubpartitions();
        representatives = KeyGroups.representatives(keyGroups);
        targets =
                IntStream.range(0, channels)
                        .mapToObj(
                                channel ->
                                        KeyGroupRangeAssignment
                                                .computeKeyGroupRangeForOperatorIndex(
                                                        keyGroups, channels, channel))
                        .toList();
        targetOfGroup =
                IntStream.range(0, keyGroups)
                        .map(
                                group ->
                                        KeyGroupRangeAssignment.computeOperatorIndexForKeyGroup(
                                                keyGroups, channels, group))
                        .toArray();
    }

    /**
     * Partitions pieces with Flink's own {@code keyBy}. Unaligned checkpoints are disabled on this
     * edge, because a piece spans key groups and so cannot be rescaled in flight.
     */
    public static KeyedStream<KeyedPiece, Integer> exchange(DataStream<KeyedPiece> pieces) {
        KeyedStream<KeyedPiece, Integer> keyed =
                pieces.keyBy(KeyedPiece::key, GroupKeySerializer.TYPE);
        ((PartitionTransformation<KeyedPiece>) keyed.getTransformation())
                .getPartitioner()
                .disableUnalignedCheckpoints();
        return keyed;
    }

    /**
     * Computes the columns to send, and the target subtask of each row.
     *
     * @param keys the expressions whose hash decides the key group
     * @param wanted the columns to send, which follow the key group
     * @param scope takes ownership of the result's table
     */
    public Routed route(GpuTable table, List<Expr> keys, List<Expr> wanted, Scope scope) {
        List<Expr> columns =
                new ArrayList<>(List.of(KeyHash.keyGroup(keys, representatives.length)));
        columns.addAll(wanted);
        GpuTable grouped = scope.own(engine.evaluate(table, columns));
        int[] groups = engine.downloadInts(grouped, TableStateSpec.KEY_GROUP);

        return new Routed(
                grouped, Grouping.of(Indexes.pick(targetOfGroup, groups), targets.size()));
    }

    /** Returns the minimum of a BIGINT column, or {@code Long.MAX_VALUE} if all values are NULL. */
    public long earliest(GpuTable batch, int column) {
        try (Scope lent = new Scope()) {
            HostColumn times = engine.viewOnHost(batch, lent, column).column(0);
            long earliest = Long.MAX_VALUE;
            for (int row = 0; row < times.rows(); row++) {
                earliest = times.isNull(row) ? earliest : Math.min(earliest, times.getLong(row));
            }
            return earliest;
        }
    }

    /**
     * Sends one batch, and blocks until all receivers have started, and while one is too far
     * behind.
     *
     * @param tables one table for each of the receiver's inputs from {@code firstInput} on. They
     *     are only borrowed.
     * @param earliest the earliest time in the batch, as in {@link KeyedPiece#earliest}
     */
    public void send(
            int firstInput,
            List<Routed> tables,
            long earliest,
            Output<StreamRecord<KeyedPiece>> output)
            throws InterruptedException {
        // Waiting when the operator opens would delay the restore of the others in its chain.
        if (!receiversStarted) {
            ReceiverStartup.await(writer, backPressure);
            receiversStarted = true;
        }
        Map<Integer, HandOverInbox> inboxes = new HashMap<>();
        int[] unsentRows = new int[targets.size()];
        for (int target = 0; target < unsentRows.length; target++) {
            for (Routed table : tables) {
                unsentRows[target] += table.rowsOf(target);
            }
            HandOverInbox inbox =
                    handsOver && unsentRows[target] > 0
                            ? HandOverInbox.ofSubpartition(writer, target)
                            : null;
            if (inbox != null) {
                inboxes.put(target, inbox);
            }
        }
        int[] rows = unsentRows.clone();
        try (Resource stage = Stage.WRITE.enter()) {
            for (HandOverInbox inbox : inboxes.values()) {
                inbox.awaitRoom(sender, backPressure);
            }
            for (int index = 0; index < tables.size(); index++) {
                PieceEmitter pieces =
                        new PieceEmitter(firstInput + index, earliest, unsentRows, output);
                handOver(tables.get(index), inboxes, pieces);
                write(tables.get(index), target -> !inboxes.containsKey(target), pieces);
            }
            // The batch has already lingered upstream, and pieces without content are too small to
            // ever fill a network buffer.
            writer.flushAll();
            for (Map.Entry<Integer, HandOverInbox> each : inboxes.entrySet()) {
                each.getValue().awaitProgress(sender, rows[each.getKey()], backPressure);
            }
            awaitNetworkBuffers();
        }
    }

    /**
     * Waits until Flink's channels can take more. Flink would wait for that before the task's next
     * record, but the task's sizer would not see that time. Batches would then grow until a single
     * one overfilled all buffers, however slow the receiver and however far buffer debloating had
     * shrunk them.
     */
    private void awaitNetworkBuffers() throws InterruptedException {
        if (writer.isAvailable()) {
            return;
        }
        backPressure.markStart();
        try {
            writer.getAvailableFuture().get();
        } catch (ExecutionException e) {
            throw new FlinkRuntimeException("A shuffle could not get a network buffer.", e);
        } finally {
            backPressure.markEnd();
        }
    }

    private void handOver(Routed routed, Map<Integer, HandOverInbox> inboxes, PieceEmitter pieces) {
        int[] starts = routed.targets().starts();
        long bytes = inboxes.isEmpty() ? 0 : routed.table().heldBytes();
        inboxes.forEach(
                (target, inbox) -> {
                    if (routed.rowsOf(target) > 0) {
                        inbox.put(
                                sender,
                                new HandedOverRows(
                                        routed.table().retain(),
                                        bytes,
                                        routed.targets().order(),
                                        starts[target],
                                        starts[target + 1]));
                        handedOver.inc(routed.rowsOf(target));
                        pieces.emit(target, routed.rowsOf(target), null);
                    }
                });
    }

    /**
     * Copies the rows of the wanted targets to the host in one transfer, and sends each target its
     * rows as bytes.
     */
    private void write(Routed routed, IntPredicate wanted, PieceEmitter pieces) {
        int[] others =
                IntStream.range(0, targets.size())
                        .filter(target -> wanted.test(target) && routed.rowsOf(target) > 0)
                        .toArray();
        IntBuffer indexes = IntBuffer.allocate(Arrays.stream(others).map(routed::rowsOf).sum());
        if (!indexes.hasRemaining()) {
            return;
        }
        for (int target : others) {
            indexes.put(
                    routed.targets().order(),
                    routed.targets().starts()[target],
                    routed.rowsOf(target));
        }
        try (Scope lent = new Scope()) {
            HostTable rows;
            try (GpuTable sorted = engine.gather(routed.table(), indexes.array())) {
                rows = sorted.viewOnHost(lent);
            }
            int from = 0;
            for (int target : others) {
                int to = from + routed.rowsOf(target);
                rows.view(from, to)
                        .split(GpuTableSerializer.MAX_SLICE_BYTES)
                        .forEach(piece -> pieces.emit(target, piece.rowCount(), piece));
                from = to;
            }
        }
    }

    /** Emits the pieces of one table of a batch. */
    private final class PieceEmitter {
        private final int input;
        private final long earliest;

        /** The rows of the batch that each target is still to get. */
        private final int[] unsentRows;

        private final Output<StreamRecord<KeyedPiece>> output;

        PieceEmitter(
                int input,
                long earliest,
                int[] unsentRows,
                Output<StreamRecord<KeyedPiece>> output) {
            this.earliest = earliest;
            this.input = input;
            this.unsentRows = unsentRows;
            this.output = output;
        }

        void emit(int target, int rows, @Nullable HostTable content) {
            KeyGroupRange range = targets.get(target);
            unsentRows[target] -= rows;
            output.collect(
                    new StreamRecord<>(
                            new KeyedPiece(
                                    representatives[range.getStartKeyGroup()],
                                    range,
                                    input,
                                    sender,
                                    unsentRows[target] == 0,
                                    rows,
                                    earliest,
                                    content)));
        }
    }
}

package io.flinkgpu.operators.shuffle;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.runtime.BatchSizer;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.function.BooleanSupplier;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.runtime.io.network.api.writer.ResultPartitionWriter;
import org.apache.flink.runtime.io.network.partition.ResultPartitionID;
import org.apache.flink.runtime.io.network.partition.consumer.InputGate;
import org.apache.flink.runtime.metrics.TimerGauge;
import org.jspecify.annotations.Nullable;

/**
 * Where senders of the same process leave their {@link Share}s for one receiver. Flink's channel
 * then carries only a note of each, which keeps it in order with watermarks and barriers.
 *
 * <p>Notes never fill a channel, so this pushes back in its place. As in Flink, each sender has
 * room of its own, and so one that waits behind a barrier cannot hold up another's.
 *
 * <p>There are two limits. One bounds the memory, and a sender waits for it before it hands a batch
 * over. The other bounds the work that a barrier waits behind, by the receiver's {@link
 * BatchSizer#mayWait}. A sender waits for that one afterwards, so that its own sizer sees how long
 * this very batch takes the receiver.
 */
final class Inbox implements Resource {
    /** A sender's shares may hold the memory of so many full batches. */
    private static final int BATCHES_AHEAD = 3;

    private static final int MOST_SHARES = 64;

    /** It names one attempt of a sender, so the inbox of an earlier attempt is never found. */
    private record Channel(ResultPartitionID partition, int subpartition) {}

    private static final Map<Channel, Inbox> OPEN = new ConcurrentHashMap<>();

    private final List<Channel> channels = new ArrayList<>();
    private final long mostBytes;
    private final Map<Long, Deque<Share>> bySender = new HashMap<>();
    private final BatchSizer sizer;

    /** The rows of each sender that the receiver has not acknowledged, if there are any. */
    private final Map<Long, Long> backlog = new HashMap<>();

    /** The part of the backlog that the receiver has taken. Only its thread uses this. */
    private final Map<Long, Long> taken = new HashMap<>();

    private boolean closed;

    private Inbox(BatchLimits limits, BatchSizer sizer) {
        this.sizer = sizer;
        this.mostBytes = (long) BATCHES_AHEAD * limits.maxBytes();
    }

    /** For all the inputs of a task. */
    static Inbox open(Environment task, BatchLimits limits, BatchSizer sizer) {
        Inbox inbox = new Inbox(limits, sizer);
        for (InputGate gate : task.getAllInputGates()) {
            for (int index = 0; index < gate.getNumberOfInputChannels(); index++) {
                inbox.channels.add(
                        new Channel(
                                gate.getChannel(index).getPartitionId(),
                                task.getTaskInfo().getIndexOfThisSubtask()));
            }
        }
        inbox.channels.forEach(channel -> OPEN.put(channel, inbox));
        return inbox;
    }

    /** Null if the channel's receiver is in another process, or has not started. */
    static @Nullable Inbox behind(ResultPartitionWriter output, int subpartition) {
        return OPEN.get(new Channel(output.getPartitionId(), subpartition));
    }

    /** Waits until the sender may hand over another batch. */
    void awaitRoom(long sender, TimerGauge backPressure) throws InterruptedException {
        waitWhile(() -> isFull(sender), backPressure);
    }

    /**
     * Waits until the sender, which has just handed over so many rows and flushed its notes, is no
     * longer too far ahead.
     */
    void awaitProgress(long sender, int rows, TimerGauge backPressure) throws InterruptedException {
        waitWhile(
                () -> backlog.getOrDefault(sender, 0L) * backlog.size() > sizer.mayWait(rows),
                backPressure);
    }

    private synchronized void waitWhile(BooleanSupplier blocked, TimerGauge backPressure)
            throws InterruptedException {
        if (blocked.getAsBoolean()) {
            backPressure.markStart();
            try {
                while (blocked.getAsBoolean()) {
                    wait();
                }
            } finally {
                backPressure.markEnd();
            }
        }
    }

    private boolean isFull(long sender) {
        Deque<Share> shares = sharesOf(sender);
        return shares.size() >= MOST_SHARES
                || shares.stream().mapToLong(Share::heldBytes).sum() >= mostBytes;
    }

    private Deque<Share> sharesOf(long sender) {
        return bySender.computeIfAbsent(sender, first -> new ArrayDeque<>());
    }

    /**
     * Takes over the share. A receiver that has closed has failed, and its senders will restart
     * too.
     */
    synchronized void put(long sender, Share share) {
        if (closed) {
            share.close();
        } else {
            sharesOf(sender).add(share);
            backlog.merge(sender, (long) share.rows(), Long::sum);
        }
    }

    /** The sender's oldest, for the caller to close. */
    synchronized Share take(long sender) {
        notifyAll();
        checkState(
                !sharesOf(sender).isEmpty(),
                "Rows were announced, but not handed over. Set %s to false, and report this.",
                GpuOptions.SHUFFLE_HAND_OVER.key());
        Share share = sharesOf(sender).remove();
        taken.merge(sender, (long) share.rows(), Long::sum);
        return share;
    }

    /** Removes the shares that have been taken from their senders' backlog. */
    synchronized void acknowledge() {
        taken.forEach(
                (sender, rows) ->
                        backlog.computeIfPresent(
                                sender, (same, all) -> all > rows ? all - rows : null));
        taken.clear();
        notifyAll();
    }

    @Override
    public synchronized void close() {
        closed = true;
        channels.forEach(channel -> OPEN.remove(channel, this));
        try (Scope dropped = new Scope()) {
            bySender.values().forEach(shares -> shares.forEach(dropped::own));
            bySender.clear();
            backlog.clear();
            notifyAll();
        }
    }
}

package io.flinkgpu.operators.shuffle;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.runtime.BatchSizer;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import java.util.function.UnaryOperator;
import org.apache.flink.annotation.Internal;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.runtime.state.KeyGroupRange;

/**
 * The receiving side of a shuffle. It buffers the pieces of many senders, and makes them into one
 * table for each input. The pieces of a sender's batch are added only once the last has arrived, so
 * a batch is never processed in part.
 *
 * <p>Each keyed operator creates and closes its own receiver, and uses it on the task's thread. The
 * receiver owns its {@link HandOverInbox} and the buffered rows.
 *
 * @see ShuffleSender
 */
@Internal
public final class ShuffleReceiver implements Resource {
    /** Limits the number of handed-over tables that one gather reads. */
    private static final int MAX_HANDED_OVER_TABLES = 256;

    /**
     * Handed-over rows keep their sender's whole table on the device. The buffered ones may hold
     * the memory of this many full batches.
     */
    private static final int BATCHES_HELD = 8;

    private final KeyGroupRange keyGroups;
    private final BatchLimits limits;
    private final BatchSizer sizer;
    private final HandOverInbox inbox;

    /** For each sender, the pieces of a batch whose last piece has not arrived. */
    private final Map<Long, List<KeyedPiece>> arriving = new HashMap<>();

    /** The buffered rows, by the index of their input. */
    private final Map<Integer, PendingRows> pending = new TreeMap<>();

    private long rows;
    private long bytes;
    private int handedOverTables;
    private long heldBytes;

    /**
     * Whether a sender is blocked until its rows are processed. The batch then counts as full,
     * since buffering would hide from the sender how long its rows take.
     */
    private boolean senderIsBlocked;

    public ShuffleReceiver(
            Environment task, KeyGroupRange keyGroups, BatchLimits limits, BatchSizer sizer) {
        this.keyGroups = keyGroups;
        this.sizer = sizer;
        this.limits = limits;
        this.inbox = HandOverInbox.open(task, limits, sizer);
    }

    public void add(KeyedPiece piece) {
        // State that is written under another subtask's key group would be lost.
        if (!keyGroups.equals(piece.keyGroups())) {
            throw new IllegalStateException(
                    String.format(
                            "A shuffle sent rows for %s to the subtask that owns %s.",
                            piece.keyGroups(), keyGroups));
        }
        arriving.computeIfAbsent(piece.sender(), sender -> new ArrayList<>()).add(piece);
        if (piece.last()) {
            requireNonNull(arriving.remove(piece.sender())).forEach(this::buffer);
        }
    }

    private void buffer(KeyedPiece piece) {
        PendingRows input = pending.computeIfAbsent(piece.input(), first -> new PendingRows());
        HostTable content = piece.content();
        rows += piece.rows();
        if (content != null) {
            input.add(content);
            bytes += content.sizeInBytes();
        } else {
            HandedOverRows handedOver = inbox.take(piece.sender());
            input.add(handedOver);
            bytes += handedOver.bytes();
            heldBytes += handedOver.heldBytes();
            handedOverTables++;
            senderIsBlocked |= piece.rows() > sizer.maxQueuedRows(piece.rows());
        }
    }

    /**
     * Tells the senders that the operator has finished handling the pieces added so far. Until
     * then, those rows count towards their senders' backlog.
     */
    public void acknowledge() {
        inbox.acknowledge();
    }

    public boolean isEmpty() {
        return pending.isEmpty();
    }

    public boolean isFull() {
        return senderIsBlocked
                || rows >= sizer.rows()
                || bytes >= limits.maxBytes()
                || handedOverTables >= MAX_HANDED_OVER_TABLES
                || heldBytes >= (long) BATCHES_HELD * limits.maxBytes();
    }

    /**
     * Empties the buffer, and returns a table for each input that has rows, in the order of the
     * inputs. Each table is handed to {@code owner}, which must close it.
     */
    public Map<Integer, GpuTable> take(Engine engine, UnaryOperator<GpuTable> owner) {
        sizer.begin(Math.toIntExact(rows));
        try {
            Map<Integer, GpuTable> inputs = new TreeMap<>();
            pending.forEach(
                    (input, waiting) -> inputs.put(input, owner.apply(waiting.toTable(engine))));
            return inputs;
        } finally {
            clear();
        }
    }

    private void clear() {
        try (Scope done = new Scope()) {
            pending.values().forEach(done::own);
            pending.clear();
            rows = 0;
            bytes = 0;
            handedOverTables = 0;
            heldBytes = 0;
            senderIsBlocked = false;
        }
    }

    @Override
    public void close() {
        try (inbox) {
            clear();
        }
    }
}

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
 * The receiving side of a {@link Shuffle}. It collects the senders' batches, each only once it is
 * whole.
 */
@Internal
public final class Receiver implements Resource {
    /** Bounds the tables of one gather. */
    private static final int MOST_SHARES = 256;

    /** A share keeps its sender's whole table on the device. Those may take so many batches. */
    private static final int BATCHES_HELD = 8;

    private final KeyGroupRange keyGroups;
    private final BatchLimits limits;
    private final BatchSizer sizer;
    private final Inbox inbox;

    /** By their senders, the pieces of batches that are not yet complete. */
    private final Map<Long, List<KeyedPiece>> arriving = new HashMap<>();

    private final Map<Integer, PendingRows> pending = new TreeMap<>();
    private long rows;
    private long bytes;
    private int shares;
    private long heldBytes;

    /** Whether a sender waits to see how long its rows take, which buffering them would hide. */
    private boolean awaited;

    public Receiver(
            Environment task, KeyGroupRange keyGroups, BatchLimits limits, BatchSizer sizer) {
        this.keyGroups = keyGroups;
        this.sizer = sizer;
        this.limits = limits;
        this.inbox = Inbox.open(task, limits, sizer);
    }

    public void add(KeyedPiece piece) {
        // State under a foreign key group would be lost.
        if (!keyGroups.equals(piece.keyGroups())) {
            throw new IllegalStateException(
                    "Rows of " + piece.keyGroups() + " came to the subtask of " + keyGroups + ".");
        }
        arriving.computeIfAbsent(piece.sender(), sender -> new ArrayList<>()).add(piece);
        if (piece.last()) {
            requireNonNull(arriving.remove(piece.sender())).forEach(this::keep);
        }
    }

    private void keep(KeyedPiece piece) {
        PendingRows input = pending.computeIfAbsent(piece.input(), first -> new PendingRows());
        HostTable content = piece.content();
        rows += piece.rows();
        if (content != null) {
            input.add(content);
            bytes += content.sizeInBytes();
        } else {
            Share share = inbox.take(piece.sender());
            input.add(share);
            bytes += share.bytes();
            heldBytes += share.heldBytes();
            shares++;
            awaited |= piece.rows() > sizer.mayWait(piece.rows());
        }
    }

    /**
     * Called once the operator has done what it does on receiving a piece. Until then the piece's
     * sender counts as being ahead by those rows.
     */
    public void acknowledge() {
        inbox.acknowledge();
    }

    public boolean isEmpty() {
        return pending.isEmpty();
    }

    public boolean isFull() {
        return awaited
                || rows >= sizer.rows()
                || bytes >= limits.maxBytes()
                || shares >= MOST_SHARES
                || heldBytes >= (long) BATCHES_HELD * limits.maxBytes();
    }

    /**
     * The rows of each input that has any, in the order of the inputs. Each table is handed to
     * {@code owner}, which must close it.
     */
    public Map<Integer, GpuTable> take(Engine engine, UnaryOperator<GpuTable> owner) {
        sizer.begin(Math.toIntExact(rows));
        try {
            Map<Integer, GpuTable> inputs = new TreeMap<>();
            pending.forEach(
                    (input, waiting) -> inputs.put(input, owner.apply(waiting.join(engine))));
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
            shares = 0;
            heldBytes = 0;
            awaited = false;
        }
    }

    @Override
    public void close() {
        try (inbox) {
            clear();
        }
    }
}

package io.flinkgpu.state.tier;

import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.store.PieceId;
import io.flinkgpu.state.store.PieceStore;
import java.nio.ByteBuffer;
import java.util.ArrayDeque;
import java.util.Deque;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import java.util.function.Consumer;
import java.util.function.Supplier;
import org.apache.flink.annotation.Internal;

/**
 * Reads and verifies stored pieces on the helper threads during a restore, without loading them
 * into a memory tier.
 */
@Internal
public final class PieceScanner {
    private static final int IN_FLIGHT = 4 * StateHelperPool.THREADS;

    /** Extracts what the caller wants to keep of a piece. It may run on any thread. */
    public interface Summary<T> {
        T of(PieceId id, HostTable rows, int storedBytes);
    }

    private PieceScanner() {}

    /** Hands each piece's summary to the consumer, in order and on the task's thread. */
    public static <T> void readAll(
            ChunkPlacement placement,
            PieceStore store,
            List<PieceId> ids,
            Summary<T> summary,
            Consumer<T> consumer) {
        DiskTier disk = placement.disk().over(store);
        Deque<CompletableFuture<T>> opening = new ArrayDeque<>();
        try {
            for (PieceId id : ids) {
                StateHelperPool.checkNotInterrupted();
                Supplier<ByteBuffer> stored = disk.get(id);
                opening.add(
                        placement
                                .tiers()
                                .helpers()
                                .supply(
                                        () -> {
                                            ByteBuffer sealed = stored.get();
                                            return summary.of(
                                                    id, disk.open(id, sealed), sealed.remaining());
                                        }));
                if (opening.size() > IN_FLIGHT) {
                    consumer.accept(StateHelperPool.await(opening.remove()));
                }
            }

            opening.forEach(piece -> consumer.accept(StateHelperPool.await(piece)));
        } finally {
            opening.forEach(StateHelperPool::awaitEnd);
        }
    }
}

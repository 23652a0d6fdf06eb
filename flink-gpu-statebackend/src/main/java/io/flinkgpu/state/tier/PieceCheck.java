package io.flinkgpu.state.tier;

import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.store.PieceId;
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
public final class PieceCheck {
    private static final int IN_FLIGHT = 4 * Helpers.THREADS;

    /** Extracts what the caller wants to keep of a piece. It may run on any thread. */
    public interface Summary<T> {
        T of(PieceId id, HostTable rows, int storedBytes);
    }

    private PieceCheck() {}

    /** Hands each piece's summary to the consumer, in order and on the task's thread. */
    public static <T> void readAll(
            Placement placement, List<PieceId> ids, Summary<T> summary, Consumer<T> consumer) {
        Disk disk = placement.disk();
        Deque<CompletableFuture<T>> opening = new ArrayDeque<>();
        try {
            for (PieceId id : ids) {
                Helpers.checkNotInterrupted();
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
                    consumer.accept(Helpers.await(opening.remove()));
                }
            }

            opening.forEach(piece -> consumer.accept(Helpers.await(piece)));
        } finally {
            opening.forEach(Helpers::awaitEnd);
        }
    }
}

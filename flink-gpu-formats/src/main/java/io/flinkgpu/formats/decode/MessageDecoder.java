package io.flinkgpu.formats.decode;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.MemoryGuard;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.formats.message.Messages;
import io.flinkgpu.formats.spi.MessageReader;
import io.flinkgpu.formats.spi.RetryLaterException;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * Turns batches of messages into the rows that Flink's format gives. A few bytes of a message can
 * stand for many of columns, so a call decodes only as many messages as make a table within the
 * batch limits.
 */
@Internal
public final class MessageDecoder {
    /** How a decoder differs from the plain one. */
    public enum Mode {
        /** A tombstone gives a row among {@link Decoded#deletes}. */
        UPSERTS,
        /** A bad message is no error, but is among {@link Decoded.Outcomes#refused}. */
        SETS_ASIDE
    }

    /** Takes the rows of a message that gives more than fit into a table, as a JSON array can. */
    public interface Overflow {
        /** The size of the key and the metadata that the caller puts beside each of its rows. */
        long bytesRepeatedPerRow(int message);

        /** Borrows a full table, whose rows come before those of the call's result. */
        void emit(Decoded full);
    }

    private final Engine engine;
    private final MessageReader reader;
    private final List<List<Integer>> paths;
    private final Set<Mode> modes;
    private final BatchLimits limits;
    private final Optional<DecodeKernel> kernel;
    private final long fixedRowBytes;

    /**
     * @param device the engine's device; without one, Flink's deserializer reads every message
     * @param paths the columns or nested fields to produce. The others are still checked.
     */
    public MessageDecoder(
            Engine engine,
            Optional<KernelDevice> device,
            MessageReader reader,
            List<List<Integer>> paths,
            Set<Mode> modes,
            BatchLimits limits) {
        this.engine = engine;
        this.reader = reader;
        this.paths = paths;
        this.modes = modes;
        this.limits = limits;
        this.fixedRowBytes = Layout.fixedBytes(Schemas.select(reader.schema(), paths));
        this.kernel =
                device.flatMap(
                        found ->
                                reader.kernel()
                                        .map(code -> new DecodeKernel(found, code, reader, paths)));
    }

    public MessageReader reader() {
        return reader;
    }

    /** What a row takes in the columns even if all its values are NULL. */
    public long fixedRowBytes() {
        return fixedRowBytes;
    }

    /**
     * Decodes the first of one or more messages: at least one, and as many as fit.
     *
     * @param overflow without one, all rows of a message go into one table
     * @throws RetryLaterException before any row has gone to the overflow
     */
    public Decoded decode(Messages messages, @Nullable Overflow overflow)
            throws BadMessageException {
        try (DecodeKernel.Result result =
                kernel.isPresent()
                        ? runAndLearn(kernel.get(), messages)
                        : DecodeKernel.Result.allFlagged(
                                Schemas.select(reader.schema(), paths),
                                messages.count(),
                                fixedRowBytes)) {
            if (result.isComplete()
                    && !(modes.contains(Mode.UPSERTS) && messages.hasTombstones())) {
                return new Decoded(
                        result.table().retain(),
                        result.messages(),
                        null,
                        new BitSet(),
                        Decoded.Outcomes.empty());
            }
            return new RowMerger(engine, reader, paths, modes, limits, messages, result, overflow)
                    .merge();
        }
    }

    private DecodeKernel.Result runAndLearn(DecodeKernel code, Messages messages) {
        try (DecodeKernel.Result first = run(code, messages)) {
            boolean learned = false;
            for (int index = 0; !first.isComplete() && index < first.messages(); index++) {
                if (first.status(index) == DecodeKernel.Status.FLAGGED) {
                    learned |= reader.learn(requireNonNull(messages.get(index)));
                }
            }
            if (!learned) {
                return first.retain();
            }
        }
        return run(code, messages);
    }

    /** Where the device has no room for them, it decodes fewer messages, and to the heap. */
    private DecodeKernel.Result run(DecodeKernel code, Messages all) {
        Messages messages = all.firstShare(fixedRowBytes * all.count(), limits.maxBytes());
        MemoryGuard guard = engine.memory().guard();
        Optional<DecodeKernel.Result> result =
                guard.attempt(
                        () -> code.decode(messages, limits.maxBytes()),
                        DecodeKernel.Result::toHost);
        for (int count = messages.count(); result.isEmpty(); count = (count + 1) / 2) {
            Messages some = messages.range(0, count);
            Supplier<DecodeKernel.Result> toHeap =
                    () -> {
                        try (DecodeKernel.Result onDevice = code.decode(some, limits.maxBytes())) {
                            return onDevice.toHost();
                        }
                    };
            result = count > 1 ? guard.alone(toHeap) : Optional.of(guard.require(toHeap));
        }
        return result.get();
    }
}

package io.flinkgpu.kafka.format;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.MemoryGuard;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import java.io.IOException;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.IntFunction;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.RowData;
import org.jspecify.annotations.Nullable;

/** Turns batches of messages into the rows that Flink's format gives. */
@Internal
public final class MessageDecoder {
    /** How a decoder differs from the plain one. */
    public enum Mode {
        /** A tombstone gives a row among {@link Decoded#deletes}. */
        UPSERTS,
        /** A bad message is no error, but is among {@link Decoded#refused}. */
        SETS_ASIDE
    }

    private static final int NULL_ROW = -1;

    private final Engine engine;
    private final MessageReader reader;
    private final List<List<Integer>> paths;
    private final Set<Mode> modes;
    private final Optional<DecodeKernel> kernel;

    /**
     * @param device the engine's device; without one, Flink's deserializer reads every message
     * @param paths the columns or nested fields to produce. The others are still checked.
     */
    public MessageDecoder(
            Engine engine,
            Optional<KernelDevice> device,
            MessageReader reader,
            List<List<Integer>> paths,
            Set<Mode> modes) {
        this.engine = engine;
        this.reader = reader;
        this.paths = paths;
        this.modes = modes;
        this.kernel =
                device.flatMap(
                        found ->
                                reader.kernel()
                                        .map(code -> new DecodeKernel(found, code, reader, paths)));
    }

    public MessageReader reader() {
        return reader;
    }

    /** Decodes one or more messages. */
    public Decoded decode(Messages messages) throws BadMessageException {
        if (kernel.isEmpty()) {
            return new Merge(
                            messages,
                            HostTable.of(Schemas.select(reader.schema(), paths), List.of()))
                    .of(message -> DecodeKernel.Status.FLAGGED);
        }
        try (DecodeKernel.Result result = runAndLearn(kernel.get(), messages)) {
            return result.isComplete()
                            && !(modes.contains(Mode.UPSERTS) && messages.hasTombstones())
                    ? new Decoded(result.table().retain(), null, new BitSet(), List.of(), 0, 0, 0)
                    : new Merge(messages, result.table()).of(result::status);
        }
    }

    private DecodeKernel.Result runAndLearn(DecodeKernel code, Messages messages) {
        try (DecodeKernel.Result first = run(code, messages)) {
            boolean learned = false;
            for (int index = 0; !first.isComplete() && index < messages.count(); index++) {
                if (first.status(index) == DecodeKernel.Status.FLAGGED) {
                    learned |= reader.learn(requireNonNull(messages.get(index)));
                }
            }
            if (!learned) {
                return new DecodeKernel.Result(first.table().retain(), first.statuses());
            }
        }
        return run(code, messages);
    }

    private DecodeKernel.Result run(DecodeKernel code, Messages messages) {
        MemoryGuard.Part<DecodeKernel.Result> part =
                (from, to) -> {
                    try (Messages some = messages.slice(from, to);
                            DecodeKernel.Result result = code.decode(some)) {
                        return result.toHost();
                    }
                };
        MemoryGuard guard = engine.guard();
        return guard.attempt(() -> code.decode(messages), DecodeKernel.Result::toHost)
                .orElseGet(
                        () ->
                                DecodeKernel.Result.concatenate(
                                        guard.inParts(messages.count(), part)));
    }

    /** Puts the rows of the flagged messages in their places among those of the kernel. */
    private final class Merge {
        private final Messages messages;
        private final GpuTable byKernel;
        private final ColumnBuilder byFlink = new ColumnBuilder(reader.schema());
        private final IntStream.Builder order = IntStream.builder();
        private final IntStream.Builder origins = IntStream.builder();
        private final BitSet deletes = new BitSet();
        private final List<BadMessageException> refused = new ArrayList<>();
        private int rows;
        private int onCpu;
        private int malformed;
        private int skipped;

        Merge(Messages messages, GpuTable byKernel) {
            this.messages = messages;
            this.byKernel = byKernel;
        }

        Decoded of(IntFunction<DecodeKernel.Status> statusOf) throws BadMessageException {
            try (Resource stage = Stage.READ.enter()) {
                for (int message = 0; message < messages.count(); message++) {
                    DecodeKernel.Status status = statusOf.apply(message);
                    if (modes.contains(Mode.UPSERTS) && messages.isTombstone(message)) {
                        addRow(message, NULL_ROW);
                    } else if (status == DecodeKernel.Status.DECODED) {
                        addRow(message, message);
                    } else if (status == DecodeKernel.Status.FLAGGED) {
                        readOnCpu(message);
                    }
                }
            }
            HostTable others = HostTable.ofFields(byFlink.build()).select(paths);
            GpuTable table =
                    others.rowCount() == rows
                            ? engine.load(others)
                            : engine.gather(List.of(byKernel, others), order.build().toArray());
            return new Decoded(
                    table, origins.build().toArray(), deletes, refused, onCpu, malformed, skipped);
        }

        private void addRow(int message, int source) {
            if (source == NULL_ROW) {
                deletes.set(rows);
            }
            order.add(source);
            origins.add(message);
            rows++;
        }

        /**
         * Tries the strict deserializer first, since a lenient one does not say what it ignored.
         */
        private void readOnCpu(int index) throws BadMessageException {
            byte[] message = messages.get(index);
            byte[] content = requireNonNullElse(message, new byte[0]);
            onCpu++;
            Optional<String> objection = reader.objection(content);
            if (objection.isPresent()) {
                noteBad(
                        reader.isLenient(),
                        false,
                        () -> new BadMessageException(index, objection.get(), null));
                return;
            }
            try {
                add(index, reader.read(message));
            } catch (IOException refusal) {
                int before = rows;
                boolean ignored = reader.isLenient() && readLeniently(index, content);
                noteBad(
                        ignored,
                        rows > before,
                        () ->
                                new BadMessageException(
                                        index,
                                        reader.explain(content, refusal),
                                        requireNonNullElse(refusal.getCause(), refusal)));
            }
        }

        private boolean readLeniently(int index, byte[] message) {
            try {
                add(index, reader.readLeniently(message));
                return true;
            } catch (IOException notEvenSo) {
                return false;
            }
        }

        private void noteBad(boolean ignored, boolean gaveRows, Supplier<BadMessageException> cause)
                throws BadMessageException {
            malformed++;
            skipped += gaveRows ? 0 : 1;
            if (!gaveRows && modes.contains(Mode.SETS_ASIDE)) {
                refused.add(cause.get());
            } else if (!ignored) {
                throw cause.get();
            }
        }

        /** Among upserts, Flink takes a row that its format gave up on for a delete. */
        private void add(int message, List<@Nullable RowData> found) {
            for (RowData row : found) {
                if (row != null) {
                    addRow(message, byKernel.rowCount() + byFlink.rows());
                    byFlink.append(row);
                } else if (modes.contains(Mode.UPSERTS)) {
                    addRow(message, NULL_ROW);
                }
            }
        }
    }
}

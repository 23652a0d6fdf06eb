package io.flinkgpu.formats.decode;

import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.formats.decode.MessageDecoder.Mode;
import io.flinkgpu.formats.message.Messages;
import io.flinkgpu.formats.spi.MessageReader;
import java.io.IOException;
import java.util.BitSet;
import java.util.List;
import java.util.Optional;
import java.util.Set;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.flink.table.data.RowData;
import org.jspecify.annotations.Nullable;

/**
 * Has Flink's deserializer read the messages that a kernel has flagged, and puts their rows in
 * place among the kernel's. It stops before the first message for which the table has no room. One
 * merger serves one call of {@link MessageDecoder#decode}.
 */
final class RowMerger {
    private static final int NULL_ROW = -1;

    /** About what the cause of a refusal takes on the heap, with its stack traces. */
    private static final int REFUSAL_BYTES = 8 << 10;

    private final Engine engine;
    private final MessageReader reader;
    private final Set<Mode> modes;
    private final BatchLimits limits;
    private final Messages messages;
    private final DecodeKernel.Result byKernel;
    private final MessageDecoder.@Nullable Overflow overflow;
    private final SelectedColumns byFlink;
    private final Decoded.Outcomes outcomes = Decoded.Outcomes.empty();

    // The table that is being built.
    private IntStream.Builder order = IntStream.builder();
    private IntStream.Builder origins = IntStream.builder();
    private BitSet deletes = new BitSet();
    private int rows;
    private long bytesBesideFlinks;

    // The message that is being read.
    private int rowsOfMessage;
    private long bytesRepeatedPerRow;
    private boolean overflowed;

    RowMerger(
            Engine engine,
            MessageReader reader,
            List<List<Integer>> paths,
            Set<Mode> modes,
            BatchLimits limits,
            Messages messages,
            DecodeKernel.Result byKernel,
            MessageDecoder.@Nullable Overflow overflow) {
        this.engine = engine;
        this.reader = reader;
        this.modes = modes;
        this.limits = limits;
        this.messages = messages;
        this.byKernel = byKernel;
        this.overflow = overflow;
        this.byFlink = new SelectedColumns(reader.schema(), paths);
    }

    Decoded merge() throws BadMessageException {
        int message = 0;
        try (Resource stage = Stage.READ.enter()) {
            // No message follows one that overflowed: a retry would repeat the rows that are out.
            do {
                DecodeKernel.Status status = byKernel.status(message);
                if (modes.contains(Mode.UPSERTS) && messages.isTombstone(message)) {
                    addRow(message, NULL_ROW);
                } else if (status == DecodeKernel.Status.DECODED) {
                    addRow(message, message);
                } else if (status == DecodeKernel.Status.FLAGGED) {
                    readOnCpu(message);
                }
            } while (++message < byKernel.messages() && !isFull() && !overflowed);
        }
        return take(message, outcomes);
    }

    private boolean isFull() {
        return rows >= limits.maxRows()
                || byFlink.sizeInBytes() + bytesBesideFlinks + byKernel.bytesPerRow()
                        > limits.maxBytes();
    }

    private Decoded take(int messageCount, Decoded.Outcomes ofMessages) {
        HostTable others = byFlink.take();
        GpuTable table =
                others.rowCount() == rows
                        ? engine.load(others)
                        : engine.gather(List.of(byKernel.table(), others), order.build().toArray());
        Decoded decoded =
                new Decoded(table, messageCount, origins.build().toArray(), deletes, ofMessages);
        order = IntStream.builder();
        origins = IntStream.builder();
        deletes = new BitSet();
        rows = 0;
        bytesBesideFlinks = 0;
        return decoded;
    }

    private void addRow(int message, int source) {
        if (source == NULL_ROW) {
            deletes.set(rows);
        }
        if (source < byKernel.table().rowCount()) {
            bytesBesideFlinks += byKernel.bytesPerRow();
        }
        order.add(source);
        origins.add(message);
        rows++;
    }

    /** Tries the strict deserializer first, since a lenient one does not say what it ignored. */
    private void readOnCpu(int index) throws BadMessageException {
        byte[] message = messages.get(index);
        byte[] content = requireNonNullElse(message, new byte[0]);
        outcomes.onCpu().set(index);
        rowsOfMessage = 0;
        Optional<String> objection = reader.objection(content);
        if (objection.isPresent()) {
            noteBad(
                    index,
                    reader.isLenient(),
                    () -> new BadMessageException(index, objection.get(), null));
            return;
        }
        try {
            reader.read(message, row -> add(index, row));
        } catch (IOException refusal) {
            noteBad(
                    index,
                    reader.isLenient() && readLeniently(index, content),
                    () ->
                            new BadMessageException(
                                    index,
                                    reader.explain(content, refusal),
                                    requireNonNullElse(refusal.getCause(), refusal)));
        }
    }

    private boolean readLeniently(int index, byte[] message) {
        try {
            reader.readLeniently(message, row -> add(index, row));
            return true;
        } catch (IOException notEvenSo) {
            return false;
        }
    }

    private void noteBad(int index, boolean ignored, Supplier<BadMessageException> cause)
            throws BadMessageException {
        outcomes.malformed().set(index);
        outcomes.skipped().set(index, rowsOfMessage == 0);
        if (rowsOfMessage == 0 && modes.contains(Mode.SETS_ASIDE)) {
            outcomes.refused().add(cause.get());
            bytesBesideFlinks += REFUSAL_BYTES;
        } else if (!ignored) {
            throw cause.get();
        }
    }

    /** Among upserts, Flink takes a row that its format gave up on for a delete. */
    private void add(int message, @Nullable RowData row) {
        if (row == null && !modes.contains(Mode.UPSERTS)) {
            return;
        }
        if (overflow != null && rowsOfMessage > 0) {
            if (rowsOfMessage == 1) {
                bytesRepeatedPerRow = overflow.bytesRepeatedPerRow(message);
            }
            bytesBesideFlinks += bytesRepeatedPerRow;
            if (isFull()) {
                overflowed = true;
                try (Decoded full = take(message + 1, Decoded.Outcomes.empty())) {
                    overflow.emit(full);
                }
            }
        }
        rowsOfMessage++;
        if (row == null) {
            addRow(message, NULL_ROW);
        } else {
            addRow(message, byKernel.table().rowCount() + byFlink.rows());
            byFlink.append(row);
        }
    }
}

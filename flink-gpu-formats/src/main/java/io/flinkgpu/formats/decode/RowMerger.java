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
 * Has Flink's deserializer read the messages that a kernel has flagged, and merges their rows with
 * the kernel's rows in message order. It stops before the first message for which the table has no
 * room. One merger serves one call of {@link MessageDecoder#decode}.
 */
final class RowMerger {
    /** The gather index that produces a row of NULLs, which stands for a delete. */
    private static final int NULL_ROW = -1;

    /** The approximate heap size of a {@link BadMessageException}, with its stack traces. */
    private static final int BAD_MESSAGE_BYTES = 8 << 10;

    private final Engine engine;
    private final MessageReader reader;
    private final Set<Mode> modes;
    private final BatchLimits limits;
    private final Messages messages;
    private final DecodeKernel.Result byKernel;
    private final MessageDecoder.@Nullable Overflow overflow;
    private final SelectedColumnsBuilder byFlink;
    private final DecodedRows.Outcomes outcomes = DecodedRows.Outcomes.empty();

    // The table that is being built.
    private IntStream.Builder order = IntStream.builder();
    private IntStream.Builder origins = IntStream.builder();
    private BitSet deletes = new BitSet();
    private int rows;

    /** What counts toward the size limit besides the rows in {@link #byFlink}. */
    private long otherBytes;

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
        this.byFlink = new SelectedColumnsBuilder(reader.schema(), paths);
    }

    DecodedRows merge() throws BadMessageException {
        int message = 0;
        try (Resource stage = Stage.READ.enter()) {
            // Stop after a message that overflowed. A later message could ask for a retry, which
            // would repeat the rows that have been emitted.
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
                || byFlink.sizeInBytes() + otherBytes + byKernel.bytesPerRow() > limits.maxBytes();
    }

    private DecodedRows take(int messageCount, DecodedRows.Outcomes ofMessages) {
        HostTable others = byFlink.take();
        GpuTable table =
                others.rowCount() == rows
                        ? engine.load(others)
                        : engine.gather(List.of(byKernel.table(), others), order.build().toArray());
        DecodedRows decoded =
                new DecodedRows(
                        table, messageCount, origins.build().toArray(), deletes, ofMessages);
        order = IntStream.builder();
        origins = IntStream.builder();
        deletes = new BitSet();
        rows = 0;
        otherBytes = 0;
        return decoded;
    }

    /**
     * Appends a row to the table that is being built.
     *
     * @param source an index into the kernel's rows followed by Flink's rows, or {@link #NULL_ROW}
     */
    private void addRow(int message, int source) {
        if (source == NULL_ROW) {
            deletes.set(rows);
        }
        if (source < byKernel.table().rowCount()) {
            otherBytes += byKernel.bytesPerRow();
        }
        order.add(source);
        origins.add(message);
        rows++;
    }

    /**
     * Reads a flagged message. It tries the strict deserializer first, since a lenient one does not
     * report the errors that it ignores.
     */
    private void readOnCpu(int index) throws BadMessageException {
        byte[] message = messages.get(index);
        byte[] content = requireNonNullElse(message, new byte[0]);
        outcomes.onCpu().set(index);
        rowsOfMessage = 0;
        Optional<String> objection = reader.precheck(content);
        if (objection.isPresent()) {
            handleMalformed(
                    index,
                    reader.isLenient(),
                    () -> new BadMessageException(index, objection.get(), null));
            return;
        }
        try {
            reader.read(message, row -> add(index, row));
        } catch (IOException failure) {
            handleMalformed(
                    index,
                    reader.isLenient() && readLeniently(index, content),
                    () ->
                            new BadMessageException(
                                    index,
                                    reader.explainFailure(content, failure),
                                    requireNonNullElse(failure.getCause(), failure)));
        }
    }

    private boolean readLeniently(int index, byte[] message) {
        try {
            reader.readLeniently(message, row -> add(index, row));
            return true;
        } catch (IOException stillMalformed) {
            return false;
        }
    }

    private void handleMalformed(int index, boolean ignored, Supplier<BadMessageException> cause)
            throws BadMessageException {
        outcomes.malformed().set(index);
        outcomes.skipped().set(index, rowsOfMessage == 0);
        if (rowsOfMessage == 0 && modes.contains(Mode.SETS_ASIDE)) {
            outcomes.refused().add(cause.get());
            otherBytes += BAD_MESSAGE_BYTES;
        } else if (!ignored) {
            throw cause.get();
        }
    }

    /**
     * Appends a row from Flink's deserializer, and first emits the table to the overflow if it is
     * full. A null row, on which the format gave up, is dropped, except that in an upsert stream it
     * is a delete, as it is in Flink.
     */
    private void add(int message, @Nullable RowData row) {
        if (row == null && !modes.contains(Mode.UPSERTS)) {
            return;
        }
        if (overflow != null && rowsOfMessage > 0) {
            if (rowsOfMessage == 1) {
                bytesRepeatedPerRow = overflow.bytesRepeatedPerRow(message);
            }
            otherBytes += bytesRepeatedPerRow;
            if (isFull()) {
                overflowed = true;
                try (DecodedRows full = take(message + 1, DecodedRows.Outcomes.empty())) {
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

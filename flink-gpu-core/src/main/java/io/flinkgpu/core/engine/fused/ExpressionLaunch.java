package io.flinkgpu.core.engine.fused;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.kernel.DeviceLayout;
import io.flinkgpu.core.kernel.Kernel;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.DeviceBuffer;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.Schemas;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.BitSet;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.table.types.logical.LogicalType;

/**
 * One run of expression.cu over one table. It allocates the result columns, compiles the {@link
 * ExpressionProgram} and launches it. A further launch for each result of text copies the text into
 * its column.
 *
 * <p>An instance lives for one call of {@link #run}, on the calling thread.
 */
final class ExpressionLaunch {
    private static final Kernel EVALUATE =
            new Kernel(ExpressionLaunch.class, "expression", "evaluate");
    private static final Kernel WRITE_TEXT =
            new Kernel(ExpressionLaunch.class, "expression", "write_text");

    // The sizes of struct Value and struct Span in value.cuh.
    private static final int STACK_SLOT_BYTES = 24;
    private static final int SPAN_BYTES = 16;

    /**
     * Where the tallies begin in the status block, which the kernel fills and the host reads back.
     * Before them are the bytes used of the text arena, and the count of deferrals.
     */
    private static final int TALLIES_AT = 16;

    /**
     * The size of one result's tally: its counts of NULLs, of bytes of text, and of list elements.
     */
    private static final int TALLY_BYTES = 24;

    /**
     * One column for each expression, and the rows that the kernel has deferred to the host. The
     * table's values in those rows are undefined.
     */
    record Result(GpuTable table, BitSet deferred) {}

    private final KernelDevice device;
    private final Scope scope;
    private final List<Expr> expressions;
    private final int rows;
    private final int statusBytes;
    private final long deferredAt;
    private final long zeroedBytes;
    private final long[] validity;

    /**
     * Where each result's values begin in {@link #output}. For text and lists, these are its
     * offsets.
     */
    private final long[] data;

    /**
     * For each result, the index of its first array of row lengths; and last, the number of such
     * arrays. A text has one array (bytes), a list two (bytes and elements), and other types none.
     */
    private final int[] firstLengthArray;

    private final DeviceBuffer output;

    private ExpressionLaunch(KernelDevice device, int rows, List<Expr> expressions, Scope scope) {
        this.device = device;
        this.scope = scope;
        this.expressions = expressions;
        this.rows = rows;
        int count = expressions.size();
        statusBytes = TALLIES_AT + count * TALLY_BYTES;
        DeviceLayout layout = new DeviceLayout();
        layout.reserve(statusBytes);
        deferredAt = layout.reserve(Layout.bitmapBytes(rows));
        validity =
                IntStream.range(0, count)
                        .mapToLong(index -> layout.reserve(Layout.bitmapBytes(rows)))
                        .toArray();
        zeroedBytes = layout.size();
        data =
                IntStream.range(0, count)
                        .mapToLong(index -> layout.reserve(dataBytes(index)))
                        .toArray();
        firstLengthArray = new int[count + 1];
        for (int index = 0; index < count; index++) {
            firstLengthArray[index + 1] =
                    firstLengthArray[index]
                            + (layout(index) == Layout.LIST
                                    ? 2
                                    : layout(index).hasOffsets() ? 1 : 0);
        }
        output = scope.own(device.allocate(layout.size()));
    }

    /**
     * Evaluates the expressions, and returns a table that {@code scope} owns. No expression may
     * have a nested type, except a call of REGEXP_EXTRACT_ALL.
     */
    static Result run(KernelDevice device, GpuTable input, List<Expr> expressions, Scope scope) {
        try (Scope temporaries = new Scope()) {
            Result result =
                    new ExpressionLaunch(device, input.rowCount(), expressions, temporaries)
                            .run(input);
            scope.own(result.table());
            return result;
        }
    }

    private Layout layout(int index) {
        return Layout.of(expressions.get(index).type());
    }

    private long dataBytes(int index) {
        return layout(index).hasOffsets()
                ? (rows + 1L) * Integer.BYTES
                : (long) rows * layout(index).width();
    }

    private Result run(GpuTable input) {
        long base = output.address();
        int lengthArrays = firstLengthArray[expressions.size()];
        // The lengths begin with a zero, so that their prefix sums give each row's start.
        int lengthCount = Math.toIntExact((long) lengthArrays * rows + 1);
        DeviceBuffer lengths =
                lengthArrays == 0
                        ? output
                        : scope.own(device.allocate((long) lengthCount * Integer.BYTES));
        long spans =
                lengthArrays == 0
                        ? 0
                        : scope.own(device.allocate((long) lengthArrays * rows * SPAN_BYTES))
                                .address();

        ExpressionProgram program = new ExpressionProgram(device.columns(input, scope), rows);
        for (int index = 0; index < expressions.size(); index++) {
            long first = (long) firstLengthArray[index] * rows;
            long tally = base + TALLIES_AT + (long) index * TALLY_BYTES;
            if (layout(index).hasOffsets()) {
                program.storeText(
                        expressions.get(index),
                        lengths.address() + (first + 1) * Integer.BYTES,
                        spans + first * SPAN_BYTES,
                        base + validity[index],
                        tally);
            } else {
                program.store(
                        expressions.get(index), base + data[index], base + validity[index], tally);
            }
        }
        ByteBuffer status = evaluate(program);
        BitSet deferred =
                status.getInt(Long.BYTES) == 0
                        ? new BitSet()
                        : BitSet.valueOf(device.read(base + deferredAt, Layout.bitmapBytes(rows)));

        long sums = 0;
        if (lengthArrays > 0) {
            device.zero(lengths.address(), Integer.BYTES);
            sums = scope.own(device.prefixSums(lengths, lengthCount)).address();
        }
        List<DeviceBuffer> buffers = new ArrayList<>(List.of(output));
        List<DeviceColumn> columns = new ArrayList<>();
        for (int index = 0; index < expressions.size(); index++) {
            ByteBuffer tally =
                    status.slice(TALLIES_AT + index * TALLY_BYTES, TALLY_BYTES)
                            .order(LITTLE_ENDIAN);
            long first = (long) firstLengthArray[index] * rows;
            columns.add(
                    layout(index).hasOffsets()
                            ? writeText(
                                    index,
                                    tally,
                                    spans + first * SPAN_BYTES,
                                    sums + first * Integer.BYTES,
                                    buffers)
                            : new DeviceColumn(
                                    expressions.get(index).type(),
                                    rows,
                                    tally.getInt(0),
                                    base + validity[index],
                                    0,
                                    base + data[index],
                                    dataBytes(index),
                                    List.of()));
        }
        return new Result(
                device.adopt(Schemas.of(ExprTrees.types(expressions)), rows, columns, buffers),
                deferred);
    }

    /**
     * Runs the program and returns the status block. If the text that it makes overflows the arena,
     * it runs again with a larger one.
     */
    private ByteBuffer evaluate(ExpressionProgram program) {
        long base = output.address();
        long code = device.upload(program.toBytes(), scope);
        long stack =
                scope.own(device.allocate((long) rows * program.slots() * STACK_SLOT_BYTES))
                        .address();
        for (long capacity = program.expectedTextBytes(); ; ) {
            try (Scope attempt = new Scope()) {
                DeviceBuffer arena = capacity == 0 ? null : attempt.own(device.allocate(capacity));
                device.zero(base, zeroedBytes);
                device.launch(
                        EVALUATE,
                        rows,
                        code,
                        program.length(),
                        rows,
                        stack,
                        arena == null ? 0 : arena.address(),
                        capacity,
                        base,
                        base + deferredAt,
                        base + Long.BYTES);
                ByteBuffer status = device.read(base, statusBytes);
                if (status.getLong(0) <= capacity) {
                    attempt.moveTo(scope);
                    return status;
                }
                capacity = 2 * status.getLong(0);
            }
        }
    }

    private DeviceColumn writeText(
            int index, ByteBuffer tally, long spans, long sums, List<DeviceBuffer> buffers) {
        LogicalType type = expressions.get(index).type();
        boolean list = layout(index) == Layout.LIST;
        long bytes = tally.getLong(Long.BYTES);
        long elements = tally.getLong(2 * Long.BYTES);
        checkState(
                Math.max(bytes, elements * Integer.BYTES) < Integer.MAX_VALUE,
                "One batch's values of %s take more than 2 GiB. Lower %s.",
                expressions.get(index),
                GpuOptions.BATCH_MAX_ROWS.key());
        DeviceLayout layout = new DeviceLayout();
        layout.reserve(bytes);
        long elementOffsetsAt = layout.reserve((elements + 1) * Integer.BYTES);
        DeviceBuffer text = scope.own(device.allocate(layout.size()));
        buffers.add(text);

        long rowOffsets = output.address() + data[index];
        long offsets = list ? text.address() + elementOffsetsAt : rowOffsets;
        device.launch(
                WRITE_TEXT,
                rows,
                rows,
                spans,
                sums,
                list ? sums + (long) rows * Integer.BYTES : 0,
                rowOffsets,
                offsets,
                text.address());
        long valid = output.address() + validity[index];
        if (!list) {
            return new DeviceColumn(
                    type, rows, tally.getInt(0), valid, offsets, text.address(), bytes, List.of());
        }
        DeviceColumn strings =
                new DeviceColumn(
                        type.getChildren().get(0),
                        (int) elements,
                        0,
                        0,
                        offsets,
                        text.address(),
                        bytes,
                        List.of());
        return new DeviceColumn(
                type, rows, tally.getInt(0), valid, rowOffsets, 0, 0, List.of(strings));
    }
}

package io.flinkgpu.kafka.sink.encode;

import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.kernel.Kernel;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.DeviceBuffer;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import java.util.function.LongConsumer;
import java.util.stream.LongStream;
import org.jspecify.annotations.Nullable;

/**
 * Turns one table's encoded keys and values into Kafka records on the device, grouped into record
 * batches by partition. It launches the kernels of frame.cu, whose header describes the steps. The
 * given scope owns all device memory.
 */
final class RecordFramer {
    private static final Kernel ROUTE = kernel("route_rows");
    private static final Kernel ORDER = kernel("order_rows");
    private static final Kernel MEASURE = kernel("measure_records");
    private static final Kernel WRITE = kernel("write_records");

    private static final int MIN_TILE_ROWS = 64;

    /** The uncompressed records of all record batches, in one buffer on the device. */
    record Framed(DeviceBuffer output, List<RecordBatchPlan.Written> batches) {}

    private final KernelDevice device;
    private final Scope scope;
    private final PartitionRouting routing;
    private final int rows;
    private final int tiles;

    /** The number of rows that need the fallback, and then each bucket's first position. */
    private final DeviceBuffer summary;

    private final DeviceBuffer sizes;
    private final DeviceBuffer tileCounts;

    /**
     * The words of frame.cu's {@code Parameters} except the last four, which differ for each
     * launch.
     */
    private final long[] parameters;

    RecordFramer(
            KernelDevice device,
            GpuTable table,
            EncodedKeysAndValues parts,
            RecordLayout layout,
            PartitionRouting routing,
            int maxRecordBytes,
            Scope scope) {
        this.device = device;
        this.scope = scope;
        this.routing = routing;
        this.rows = parts.rows();
        // A tile is the rows of one thread in order_rows, and has a count for each bucket. This
        // size keeps the counts about as few as the rows, however many partitions the topic has.
        int tileRows = Math.max(MIN_TILE_ROWS, routing.buckets());
        this.tiles = (rows + tileRows - 1) / tileRows;
        this.summary = allocateInts(1L + routing.buckets());
        this.sizes = allocateInts(rows);
        this.tileCounts = allocateInts((long) tiles * routing.buckets());
        long byRow = allocateInts(3L * rows).address();

        LongStream.Builder words = LongStream.builder().add(rows);
        parts.describe(words, device, scope);
        describeColumns(words, table, layout);
        words.add(System.currentTimeMillis()).add(maxRecordBytes);
        words.add(routing.partitions().size())
                .add(routing.roundRobinStart())
                .add(tileRows)
                .add(tiles);
        words.add(summary.address()).add(summary.address() + Integer.BYTES);
        words.add(byRow).add(byRow + sizes.length()).add(byRow + 2 * sizes.length());
        this.parameters = words.add(sizes.address()).add(tileCounts.address()).build().toArray();
    }

    private static Kernel kernel(String name) {
        return new Kernel(RecordFramer.class, "frame", name);
    }

    private DeviceBuffer allocateInts(long count) {
        return scope.own(device.allocate(count * Integer.BYTES));
    }

    private void describeColumns(LongConsumer words, GpuTable table, RecordLayout layout) {
        List<DeviceColumn> columns = device.columns(table, scope);
        words.accept(
                layout.upserts() && layout.hasKinds(table)
                        ? columns.get(layout.width()).data()
                        : 0);
        describe(
                words,
                layout.timestamp() == RecordLayout.ABSENT ? null : columns.get(layout.timestamp()));
        DeviceColumn headers =
                layout.headers() == RecordLayout.ABSENT ? null : columns.get(layout.headers());
        describe(words, headers);
        for (int field = 0; field < 2; field++) {
            describe(
                    words,
                    headers == null
                            ? null
                            : DeviceColumn.at(headers.children(), List.of(0, field)));
        }
    }

    private static void describe(LongConsumer words, @Nullable DeviceColumn column) {
        words.accept(column == null || column.nullCount() == 0 ? 0 : column.validity());
        words.accept(column == null ? 0 : column.offsets());
        words.accept(column == null ? 0 : column.data());
    }

    /**
     * Writes the records. Returns empty if Kafka's producer might reject a row, or if Flink would
     * change one, so that the rows must be written one by one.
     *
     * @param batchBytes the most bytes of records in one record batch
     */
    Optional<Framed> frame(int batchBytes) {
        device.zero(summary.address(), summary.length());
        device.zero(tileCounts.address(), tileCounts.length());
        launch(ROUTE, rows, 0, 0, 0, 0);
        launch(ORDER, tiles, sumsOf(tileCounts), 0, 0, 0);
        IntBuffer ends = device.read(sumsOf(sizes), (int) sizes.length()).asIntBuffer();
        IntBuffer counts = device.read(summary.address(), (int) summary.length()).asIntBuffer();
        if (counts.get(0) > 0) {
            return Optional.empty();
        }

        RecordBatchPlan plan =
                new RecordBatchPlan(counts.slice(1, routing.buckets()), ends, batchBytes);
        long batches = device.upload(plan.toBytes(), scope);
        DeviceBuffer output = scope.own(device.allocate(plan.outputBytes()));
        launch(MEASURE, rows, 0, batches, plan.count(), 0);
        launch(
                WRITE,
                Kernel.threadsForWarps(rows),
                sumsOf(sizes),
                batches,
                plan.count(),
                output.address());
        return Optional.of(new Framed(output, plan.readBack(device, batches, routing)));
    }

    private long sumsOf(DeviceBuffer values) {
        return scope.own(device.prefixSums(values, (int) (values.length() / Integer.BYTES)))
                .address();
    }

    private void launch(
            Kernel kernel, int threads, long sums, long batches, int batchCount, long output) {
        device.launch(
                kernel,
                threads,
                LongStream.concat(
                                Arrays.stream(parameters),
                                LongStream.of(sums, batches, batchCount, output))
                        .toArray());
    }
}

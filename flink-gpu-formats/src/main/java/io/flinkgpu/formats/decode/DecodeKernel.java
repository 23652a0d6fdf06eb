package io.flinkgpu.formats.decode;

import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.kernel.DeviceLayout;
import io.flinkgpu.core.kernel.Kernel;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.kernel.PowersOfTen;
import io.flinkgpu.core.memory.DeviceBuffer;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.formats.message.Messages;
import io.flinkgpu.formats.spi.MessageReader;
import io.flinkgpu.formats.spi.SchemaTable;
import java.nio.ByteBuffer;
import java.nio.IntBuffer;
import java.util.Arrays;
import java.util.List;
import java.util.stream.IntStream;
import org.apache.flink.table.types.logical.RowType;

/** Runs a format's kernel on a batch: measures the strings and lists, makes room, and writes. */
final class DecodeKernel {
    private static final Kernel COUNT_VALID =
            new Kernel(DecodeKernel.class, "validity", "count_valid");

    /** The same as in validity.cu. */
    private static final int THREADS_PER_BITMAP = 256;

    /** The same order as in columns.cuh. */
    enum Status {
        DECODED,
        /** Left to Flink's deserializer. */
        FLAGGED,
        /** A tombstone or an empty value, which gives no row. */
        EMPTY
    }

    private static final List<Status> STATUSES = List.of(Status.values());

    /**
     * A row for each of a batch's first messages. Only those of DECODED messages mean anything.
     *
     * @param bytesPerRow the average size of a row
     * @param statuses a byte for each message; none if all were DECODED
     */
    record Result(GpuTable table, int messages, long bytesPerRow, ByteBuffer statuses)
            implements Resource {
        /** Stands for a kernel where there is none. Its table has no rows. */
        static Result allFlagged(RowType schema, int messages, long bytesPerRow) {
            byte[] statuses = new byte[messages];
            Arrays.fill(statuses, (byte) STATUSES.indexOf(Status.FLAGGED));
            return new Result(
                    HostTable.of(schema, List.of()),
                    messages,
                    bytesPerRow,
                    ByteBuffer.wrap(statuses));
        }

        Result retain() {
            return new Result(table.retain(), messages, bytesPerRow, statuses);
        }

        Result toHost() {
            return new Result(table.toHost(), messages, bytesPerRow, statuses);
        }

        boolean isComplete() {
            return statuses.limit() == 0;
        }

        Status status(int message) {
            return isComplete() ? Status.DECODED : STATUSES.get(statuses.get(message));
        }

        @Override
        public void close() {
            table.close();
        }
    }

    private final KernelDevice device;
    private final SchemaTable nodes;
    private final RowType outputSchema;
    private final Kernel kernel;
    private final MessageReader reader;

    DecodeKernel(
            KernelDevice device, Kernel kernel, MessageReader reader, List<List<Integer>> paths) {
        this.device = device;
        this.kernel = kernel;
        this.reader = reader;
        this.nodes = new SchemaTable(reader.schema(), paths);
        this.outputSchema = Schemas.select(reader.schema(), paths);
    }

    /**
     * Decodes as many of the first messages as give so many bytes of columns, and at least one. Up
     * to twice as much is not worth measuring again: CSV and Avro are often smaller than their
     * columns.
     */
    Result decode(Messages all, int maxBytes) {
        for (Messages messages = all; ; ) {
            try (Scope scope = new Scope()) {
                Batch batch = new Batch(messages, scope);
                SchemaTable.Output output = batch.measure();
                if (output.contentBytes() <= 2L * maxBytes || messages.count() == 1) {
                    return batch.write(output);
                }
                messages = messages.firstShare(output.contentBytes(), maxBytes);
            }
        }
    }

    /** The device memory of one batch, all owned by one scope. */
    private final class Batch {
        private final Scope scope;
        private final int count;
        private final Messages.Uploaded messages;
        private final long powers;
        private final long settings;

        /** How many messages are not DECODED, and then each node's count of valid values. */
        private final long tallies;

        private final int tallyBytes = (1 + nodes.nodeCount()) * Integer.BYTES;
        private final long statuses;
        private final long seen;

        /** A zero and then the counts, so that running sums give what lies before each. */
        private final DeviceBuffer counts;

        /** The running sums of the counts, once they are measured. */
        private long starts;

        Batch(Messages input, Scope scope) {
            this.scope = scope;
            count = input.count();
            messages = input.upload(device, scope);
            // Both are small enough to go along with every batch.
            ByteBuffer table = PowersOfTen.table();
            ByteBuffer own = reader.settings(nodes).duplicate();
            int settingsAt = table.limit();
            powers =
                    device.upload(
                            ByteBuffer.allocate(settingsAt + own.limit())
                                    .put(table)
                                    .put(own)
                                    .flip(),
                            scope);
            settings = powers + settingsAt;
            DeviceLayout layout = new DeviceLayout();
            layout.reserve(tallyBytes);
            long statusesAt = layout.reserve(count);
            long seenAt =
                    layout.reserve((nodes.nodeCount() / Integer.SIZE + 1L) * count * Integer.BYTES);
            tallies = scope.own(device.allocate(layout.size())).address();
            statuses = tallies + statusesAt;
            seen = tallies + seenAt;
            counts =
                    scope.own(
                            device.allocate(((long) nodes.counters() * count + 1) * Integer.BYTES));
            device.zero(tallies, layout.size());
        }

        SchemaTable.Output measure() {
            int[] totals = {};
            if (nodes.counters() > 0) {
                launch(nodes.toBytes(), 0);
                starts =
                        scope.own(
                                        device.prefixSums(
                                                counts,
                                                Math.toIntExact(counts.length() / Integer.BYTES)))
                                .address();
                totals = totals();
            }
            return nodes.output(count, totals);
        }

        Result write(SchemaTable.Output output) {
            DeviceBuffer buffer = scope.own(device.allocate(output.sizeInBytes()));
            device.zero(buffer.address(), buffer.length());
            launch(output.toBytes(buffer.address()), starts);

            device.launch(
                    COUNT_VALID,
                    nodes.nodeCount() * THREADS_PER_BITMAP,
                    device.upload(output.bitmaps(buffer.address()), scope),
                    tallies + Integer.BYTES);
            IntBuffer tally = device.read(tallies, tallyBytes).asIntBuffer();
            ByteBuffer statusBytes =
                    tally.get(0) == 0 ? HostColumn.NONE : device.read(statuses, count);
            List<DeviceColumn> columns =
                    output.columns(buffer.address(), node -> tally.get(1 + node));
            return new Result(
                    device.adopt(outputSchema, count, columns, List.of(buffer)),
                    count,
                    output.contentBytes() / count,
                    statusBytes);
        }

        private void launch(ByteBuffer nodeTable, long sums) {
            long table = device.upload(nodeTable, scope);
            device.zero(counts.address(), counts.length());
            device.launch(
                    kernel,
                    count,
                    messages.payload(),
                    messages.places(),
                    count,
                    table,
                    powers,
                    settings,
                    nodes.counters(),
                    counts.address() + Integer.BYTES,
                    sums,
                    seen,
                    statuses,
                    tallies);
        }

        /** Each counter's sum over all messages. */
        private int[] totals() {
            try (HostBuffer sums =
                    device.memory().allocateHost((nodes.counters() + 1) * Integer.BYTES)) {
                for (long counter = 0; counter <= nodes.counters(); counter++) {
                    device.copyToHost(
                            sums.address() + counter * Integer.BYTES,
                            starts + counter * count * Integer.BYTES,
                            Integer.BYTES);
                }
                device.synchronize();
                IntBuffer before = sums.bytes().asIntBuffer();
                return IntStream.range(0, nodes.counters())
                        .map(counter -> before.get(counter + 1) - before.get(counter))
                        .toArray();
            }
        }
    }
}

package io.flinkgpu.benchmarks.state;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.benchmarks.console.Report;
import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.kernel.Device;
import io.flinkgpu.core.memory.DeviceBuffer;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.state.tier.RowReader;
import io.flinkgpu.state.tier.Tier;
import io.flinkgpu.testing.internal.LocalKeyedState;
import io.flinkgpu.tools.common.TextTable;
import java.util.List;
import java.util.stream.IntStream;

/** Chunks from the device to pinned memory and back, packed and not, beside a raw copy. */
record PinnedTransfers(Rig rig) {
    private static final int RAW_COPY_BYTES = 256 << 20;

    void run(Report report) throws Exception {
        report.line("Device to pinned memory and back, in GB/s:");
        TextTable table =
                new TextTable(
                        "chunks",
                        "MiB each",
                        "to pinned",
                        "raw copy",
                        "% of raw",
                        "to device",
                        "raw copy",
                        "% of raw");
        for (SampleChunk sample :
                List.of(rig.fullChunk(), SampleChunk.of(rig.fullChunk().bytes() / 16))) {
            for (boolean packed : List.of(true, false)) {
                double[] rates = measure(sample, packed);
                table.add(
                        Report.cells(
                                "%s|%.1f|%.1f|%.1f|%.0f|%.1f|%.1f|%.0f",
                                packed ? "packed" : "unpacked",
                                sample.bytes() / (double) (1 << 20),
                                rates[0],
                                rates[1],
                                100 * rates[0] / rates[1],
                                rates[2],
                                rates[3],
                                100 * rates[2] / rates[3]));
            }
        }
        report.table(table);
    }

    private double[] measure(SampleChunk sample, boolean packed) throws Exception {
        Device device = rig.engine().device();
        int raw = (int) Math.min(RAW_COPY_BYTES, rig.bytes());
        int copies = (int) (rig.bytes() / raw);
        try (LocalKeyedState keyed = rig.rocksDb();
                Shelf shelf =
                        new Shelf(
                                rig,
                                rig.withBudgets(2 * rig.bytes()).set(GpuOptions.STATE_PACK, packed),
                                keyed,
                                sample);
                DeviceBuffer onDevice = device.allocate(raw);
                HostBuffer pinned = rig.engine().memory().allocateHost(raw)) {
            shelf.add(rig.countOf(sample));
            shelf.tables().forEach(shelf.placement()::pack);
            double[] rates =
                    rig.medians(
                            () -> {
                                checkAllIn(shelf, packed ? Tier.PACKED : Tier.LIVE);
                                double down =
                                        Rig.rate(
                                                shelf.bytes(),
                                                () ->
                                                        shelf.placement()
                                                                .tiers()
                                                                .spill(Long.MAX_VALUE));
                                checkAllIn(shelf, Tier.HOST);
                                return new double[] {
                                    down,
                                    rawRate(
                                            raw,
                                            copies,
                                            () ->
                                                    device.copyToHost(
                                                            pinned.address(),
                                                            onDevice.address(),
                                                            raw)),
                                    Rig.rate(
                                            shelf.bytes(),
                                            () -> shelf.readAll(RowReader.Afterwards.PROMOTE)),
                                    rawRate(
                                            raw,
                                            copies,
                                            () ->
                                                    device.copyToDevice(
                                                            onDevice.address(),
                                                            pinned.address(),
                                                            raw))
                                };
                            });
            shelf.verify();
            return rates;
        }
    }

    private double rawRate(long bytes, int copies, Runnable copy) throws Exception {
        return Rig.rate(
                bytes * copies,
                () -> {
                    IntStream.range(0, copies).forEach(index -> copy.run());
                    rig.engine().device().synchronize();
                });
    }

    private static void checkAllIn(Shelf shelf, Tier tier) {
        checkState(
                shelf.placement().metrics().chunks(tier) == shelf.tables().size(),
                "Not all chunks are in the tier %s. Lower --transfer-size.",
                tier);
    }
}

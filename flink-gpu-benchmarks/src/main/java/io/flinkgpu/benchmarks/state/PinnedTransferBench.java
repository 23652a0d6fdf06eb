package io.flinkgpu.benchmarks.state;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.benchmarks.console.ConsoleReport;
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

/**
 * The part {@code pinned} of {@code bench state}. It times moving packed and unpacked chunks from
 * the device to pinned memory and back, against a raw copy of as many bytes.
 */
record PinnedTransferBench(TransferFixture fixture) {
    private static final int RAW_COPY_BYTES = 256 << 20;

    void run(ConsoleReport report) throws Exception {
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
                List.of(fixture.fullChunk(), SampleChunk.of(fixture.fullChunk().bytes() / 16))) {
            for (boolean packed : List.of(true, false)) {
                double[] rates = measure(sample, packed);
                table.add(
                        ConsoleReport.cells(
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

    /**
     * Returns four rates in GB a second: chunks to the host, a raw copy to the host, chunks to the
     * device, and a raw copy to the device.
     */
    private double[] measure(SampleChunk sample, boolean packed) throws Exception {
        Device device = fixture.engine().device();
        int raw = (int) Math.min(RAW_COPY_BYTES, fixture.bytes());
        int copies = (int) (fixture.bytes() / raw);
        try (LocalKeyedState keyed = fixture.rocksDb();
                SampleState state =
                        new SampleState(
                                fixture,
                                fixture.withBudgets(2 * fixture.bytes())
                                        .set(GpuOptions.STATE_PACK, packed),
                                keyed,
                                sample);
                DeviceBuffer onDevice = device.allocate(raw);
                HostBuffer pinned = fixture.engine().memory().allocateHost(raw)) {
            state.add(fixture.countOf(sample));
            state.tables().forEach(state.placement()::pack);
            double[] rates =
                    fixture.medians(
                            () -> {
                                checkAllIn(state, packed ? Tier.PACKED : Tier.LIVE);
                                double down =
                                        TransferFixture.rate(
                                                state.bytes(),
                                                () ->
                                                        state.placement()
                                                                .tiers()
                                                                .spill(Long.MAX_VALUE));
                                checkAllIn(state, Tier.HOST);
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
                                    TransferFixture.rate(
                                            state.bytes(),
                                            () -> state.readAll(RowReader.AfterRead.PROMOTE)),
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
            state.verify();
            return rates;
        }
    }

    private double rawRate(long bytes, int copies, Runnable copy) throws Exception {
        return TransferFixture.rate(
                bytes * copies,
                () -> {
                    IntStream.range(0, copies).forEach(index -> copy.run());
                    fixture.engine().device().synchronize();
                });
    }

    private static void checkAllIn(SampleState state, Tier tier) {
        checkState(
                state.placement().metrics().chunks(tier) == state.tables().size(),
                "Not all chunks are in the tier %s. Lower --transfer-size.",
                tier);
    }
}

package io.flinkgpu.benchmarks.state;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.benchmarks.console.ConsoleReport;
import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.state.PieceOptions;
import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.tier.RowReader;
import io.flinkgpu.state.tier.Tier;
import io.flinkgpu.state.tier.TieredTable;
import io.flinkgpu.testing.internal.LocalKeyedState;
import io.flinkgpu.tools.common.TextTable;
import java.nio.ByteBuffer;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.stream.Stream;
import org.apache.flink.state.rocksdb.PredefinedOptions;
import org.apache.flink.state.rocksdb.RocksDBResourceContainer;
import org.apache.flink.util.FileUtils;
import org.apache.flink.util.function.FunctionUtils;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.WriteOptions;

/**
 * The part {@code disk} of {@code bench state}. It times reading chunks from RocksDB to the device,
 * against plain RocksDB gets of the same values with the same options.
 */
record DiskReadBench(TransferFixture fixture) {
    void run(ConsoleReport report) throws Exception {
        report.line("RocksDB to the device, for one task and from the page cache, in GB/s:");
        TextTable table =
                new TextTable(
                        "compression",
                        "stored share %",
                        "rows",
                        "stored values",
                        "plain RocksDB",
                        "% of plain",
                        "plain on all cores");
        SampleChunk sample = fixture.fullChunk();
        for (GpuOptions.Compression codec : GpuOptions.Compression.values()) {
            try (LocalKeyedState keyed = fixture.rocksDb();
                    SampleState state =
                            new SampleState(
                                    fixture,
                                    fixture.withBudgets(0).set(GpuOptions.STATE_COMPRESSION, codec),
                                    keyed,
                                    sample)) {
                state.add(fixture.countOf(sample));
                double share =
                        (double) state.placement().metrics().bytes(Tier.STORED) / state.bytes();
                double[] rates = measure(state);
                state.verify();
                table.add(
                        ConsoleReport.cells(
                                "%s|%.0f|%.2f|%.2f|%.2f|%.0f|%.2f",
                                codec.name().toLowerCase(Locale.ROOT),
                                100 * share,
                                rates[0] / share,
                                rates[0],
                                rates[1],
                                100 * rates[0] / rates[1],
                                rates[2]));
            }
        }
        report.table(table);
    }

    /**
     * Returns three rates in GB of stored bytes a second: of table state, of plain gets on one
     * thread, and of plain gets on all cores.
     */
    private double[] measure(SampleState state) throws Exception {
        long stored = state.placement().metrics().bytes(Tier.STORED);
        Path folder = Files.createTempDirectory(fixture.folder(), "plain");
        try (RocksDBResourceContainer resources =
                        new RocksDBResourceContainer(
                                PieceOptions.withDefaults(fixture.config()),
                                PredefinedOptions.DEFAULT,
                                new PieceOptions(null),
                                null,
                                null,
                                false);
                Options options =
                        new Options(resources.getDbOptions(), resources.getColumnOptions());
                RocksDB plain = RocksDB.open(options, folder.toString())) {
            WriteOptions writing = resources.getWriteOptions();

            List<byte[]> keys = new ArrayList<>();
            for (TieredTable table : state.tables()) {
                for (Piece piece : table.pieces()) {
                    byte[] key =
                            ByteBuffer.allocate(Integer.BYTES + Long.BYTES)
                                    .putInt(piece.id().keyGroup())
                                    .putLong(piece.id().number())
                                    .array();
                    ByteBuffer value = state.store().get(piece.id());
                    plain.put(
                            writing,
                            key,
                            0,
                            key.length,
                            value.array(),
                            value.arrayOffset(),
                            value.remaining());
                    keys.add(key);
                }
            }
            return fixture.medians(
                    () ->
                            new double[] {
                                TransferFixture.rate(
                                        stored, () -> state.readAll(RowReader.AfterRead.LEAVE)),
                                TransferFixture.rate(
                                        stored, () -> getAll(plain, keys.stream(), stored)),
                                TransferFixture.rate(
                                        stored, () -> getAll(plain, keys.parallelStream(), stored))
                            });

        } finally {
            FileUtils.deleteDirectory(folder.toFile());
        }
    }

    private static void getAll(RocksDB plain, Stream<byte[]> keys, long bytes) {
        long found =
                keys.map(FunctionUtils.uncheckedFunction((byte[] key) -> plain.get(key)))
                        .mapToLong(value -> value.length)
                        .sum();
        checkState(
                found == bytes,
                "Plain RocksDB returned %s bytes, but table state has stored %s.",
                found,
                bytes);
    }
}

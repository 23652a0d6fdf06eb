package io.flinkgpu.benchmarks.state;

import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.benchmarks.console.Report;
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
 * Chunks from RocksDB to the device, beside plain gets of the same values with the same options.
 */
record DiskReads(Rig rig) {
    void run(Report report) throws Exception {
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
        SampleChunk sample = rig.fullChunk();
        for (GpuOptions.Compression codec : GpuOptions.Compression.values()) {
            try (LocalKeyedState keyed = rig.rocksDb();
                    Shelf shelf =
                            new Shelf(
                                    rig,
                                    rig.withBudgets(0).set(GpuOptions.STATE_COMPRESSION, codec),
                                    keyed,
                                    sample)) {
                shelf.add(rig.countOf(sample));
                double share =
                        (double) shelf.placement().metrics().bytes(Tier.STORED) / shelf.bytes();
                double[] rates = measure(shelf);
                shelf.verify();
                table.add(
                        Report.cells(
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

    private double[] measure(Shelf shelf) throws Exception {
        long stored = shelf.placement().metrics().bytes(Tier.STORED);
        Path folder = Files.createTempDirectory(rig.folder(), "plain");
        try (RocksDBResourceContainer same =
                        new RocksDBResourceContainer(
                                PieceOptions.withDefaults(rig.config()),
                                PredefinedOptions.DEFAULT,
                                new PieceOptions(null),
                                null,
                                null,
                                false);
                Options options = new Options(same.getDbOptions(), same.getColumnOptions());
                RocksDB plain = RocksDB.open(options, folder.toString())) {
            WriteOptions writing = same.getWriteOptions();

            List<byte[]> keys = new ArrayList<>();
            for (TieredTable table : shelf.tables()) {
                for (Piece piece : table.pieces()) {
                    byte[] key =
                            ByteBuffer.allocate(Integer.BYTES + Long.BYTES)
                                    .putInt(piece.id().keyGroup())
                                    .putLong(piece.id().number())
                                    .array();
                    ByteBuffer value = shelf.store().get(piece.id());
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
            return rig.medians(
                    () ->
                            new double[] {
                                Rig.rate(stored, () -> shelf.readAll(RowReader.Afterwards.LEAVE)),
                                Rig.rate(stored, () -> getAll(plain, keys.stream(), stored)),
                                Rig.rate(stored, () -> getAll(plain, keys.parallelStream(), stored))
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
        checkState(found == bytes, "Plain RocksDB gave other values.");
    }
}

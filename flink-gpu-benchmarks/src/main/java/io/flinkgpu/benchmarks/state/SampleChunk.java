package io.flinkgpu.benchmarks.state;

import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.store.PieceId;
import io.flinkgpu.state.store.TimeRange;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.function.IntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.data.TimestampData;
import org.apache.flink.table.types.logical.RowType;

/**
 * The rows of a chunk of table state for the transfer benchmarks. They resemble Nexmark's auctions
 * and have NULLs, which makes 12 columns in 26 buffers.
 */
record SampleChunk(HostTable rows) {
    private static final RowType SCHEMA =
            Schemas.parse(
                    "key_group INT, due BIGINT, id BIGINT, item STRING, description STRING,"
                            + " initial_bid BIGINT, reserve BIGINT, created TIMESTAMP(3), seller"
                            + " BIGINT, category INT, rating DOUBLE, extra STRING");

    static SampleChunk of(long bytes) {
        SplittableRandom random = new SplittableRandom(1);
        List<String> words =
                Stream.generate(() -> letters(random, 3 + random.nextInt(8))).limit(2000).toList();
        IntFunction<StringData> text =
                count ->
                        StringData.fromString(
                                random.ints(count, 0, words.size())
                                        .mapToObj(words::get)
                                        .collect(Collectors.joining(" ")));
        ColumnBuilder rows = new ColumnBuilder(SCHEMA);
        // Leaves 1% of the size for the validity bitmaps.
        for (long id = 0; rows.sizeInBytes() < bytes - bytes / 100; id++) {
            GenericRowData row =
                    GenericRowData.of(
                            0,
                            id / 1000,
                            id,
                            text.apply(2),
                            text.apply(10),
                            random.nextLong(100_000),
                            random.nextLong(1_000_000),
                            TimestampData.fromEpochMillis(id),
                            random.nextLong(1_000_000),
                            random.nextInt(5),
                            random.nextDouble(),
                            StringData.fromString(letters(random, 60)));
            row.setField(3 + random.nextInt(9), null);
            rows.append(row);
        }
        return new SampleChunk(HostTable.ofFields(rows.build()));
    }

    private static String letters(SplittableRandom random, int count) {
        return new String(random.ints(count, 'a', 'z' + 1).toArray(), 0, count);
    }

    long bytes() {
        return rows.sizeInBytes();
    }

    /**
     * Returns the pieces of the copy of this chunk with the given number. They have the size into
     * which table state cuts a chunk.
     */
    List<Piece> pieces(int chunk) {
        int count = (int) (bytes() / Piece.TARGET_BYTES) + 1;
        List<Piece> pieces = new ArrayList<>();
        for (int index = 0, first = 0; index < count; index++) {
            int end = (int) ((index + 1L) * rows.rowCount() / count);
            pieces.add(
                    new Piece(
                            new PieceId(
                                    index % TransferFixture.KEY_GROUPS,
                                    (long) chunk * count + index),
                            first,
                            end - first,
                            bytes() / count,
                            TimeRange.ALL,
                            0));
            first = end;
        }
        return pieces;
    }
}

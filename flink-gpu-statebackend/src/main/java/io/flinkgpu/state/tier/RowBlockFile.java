package io.flinkgpu.state.tier;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.TableFormat;
import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.store.StateCodec;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.function.IntFunction;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * A chunk in a local file from which single rows are cheap to read. Each piece is cut into blocks of
 * about 4 KiB, and a row costs one read of its block. A block is a {@link StateCodec} frame of a
 * table in the {@link TableFormat}, whose checksum detects damage.
 *
 * <p>Its {@link TieredTable} owns it, and closing deletes the file. Any thread may read it.
 */
final class RowBlockFile implements Resource {
    private static final int BLOCK_BYTES = 4 << 10;

    /** A wide table gets larger blocks, since each block repeats the schema. */
    private static final int BLOCK_BYTES_PER_COLUMN = 384;

    /**
     * The blocks of one piece, back to back.
     *
     * @param starts the offset of each block, followed by the end of the last one
     */
    @SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
    record Blocks(byte[] bytes, int[] starts) {}

    private final SpillFile file;
    private final List<Piece> pieces;
    private final int[][] starts;
    private final int blockBytes;
    private final TableFormat format;

    /** Writes the pieces' blocks to a new file, each piece as soon as the function returns it. */
    RowBlockFile(
            Path folder,
            List<Piece> pieces,
            RowType schema,
            IntFunction<Blocks> blocks,
            TableFormat format,
            StateMetrics metrics) {
        int[][] written = new int[pieces.size()][];
        this.file =
                SpillFile.write(
                        folder,
                        pieces.size(),
                        piece -> {
                            Blocks next = blocks.apply(piece);
                            written[piece] = next.starts();
                            return next.bytes();
                        },
                        metrics,
                        Tier.STORED);
        this.pieces = pieces;
        this.starts = written;
        this.blockBytes = blockBytes(schema);
        this.format = format;
    }

    private static int blockBytes(RowType schema) {
        return Math.max(BLOCK_BYTES, BLOCK_BYTES_PER_COLUMN * schema.getFieldCount());
    }

    private static int rowsPerBlock(Piece piece, int blockBytes) {
        return (int) Math.max(1, (long) blockBytes * piece.rows() / Math.max(blockBytes, piece.bytes()));
    }

    /** Cuts a piece of a chunk into blocks, and compresses them. Any thread may call this. */
    static Blocks seal(
            HostTable chunk, Piece piece, TableFormat format, GpuOptions.Compression wanted) {
        int step = rowsPerBlock(piece, blockBytes(chunk.schema()));
        byte[][] blocks = new byte[(piece.rows() + step - 1) / step][];
        int[] starts = new int[blocks.length + 1];
        GpuOptions.Compression codec = wanted;
        for (int block = 0; block < blocks.length; block++) {
            int from = piece.first() + block * step;
            byte[] raw = format.write(chunk.view(from, Math.min(from + step, piece.end())));
            blocks[block] = StateCodec.frame(codec, raw, 0);
            starts[block + 1] = starts[block] + blocks[block].length;
            // Compression is most of a block's cost. If it saves less than a quarter of the first
            // block, the others are stored as they are.
            if (block == 0 && blocks[block].length > raw.length - raw.length / 4) {
                codec = GpuOptions.Compression.NONE;
            }
        }
        ByteBuffer all = ByteBuffer.allocate(starts[blocks.length]);
        Arrays.stream(blocks).forEach(all::put);
        return new Blocks(all.array(), starts);
    }

    /** Returns the approximate size of a block before compression. */
    int blockBytes() {
        return blockBytes;
    }

    /** Returns the rows with these indexes, which must be ascending and at least one. */
    HostTable read(int[] rows) {
        return file.withReader(in -> new Reading(in, rows).readAll());
    }

    @Override
    public void close() {
        file.close();
    }

    /** One read of some rows. Adjacent blocks are read from the file together. */
    private final class Reading {
        private final SpillFile.RecordReader in;
        private final int[] rows;
        private @Nullable ColumnBuilder result;

        /** The index in {@code rows} of the first row that is not yet in the result. */
        private int next;

        Reading(SpillFile.RecordReader in, int[] rows) {
            this.in = in;
            this.rows = rows;
        }

        HostTable readAll() throws IOException {
            for (int piece = 0; next < rows.length; piece++) {
                while (next < rows.length && rows[next] < pieces.get(piece).end()) {
                    readAdjacentBlocks(piece);
                }
            }
            return HostTable.ofFields(requireNonNull(result).build());
        }

        private void readAdjacentBlocks(int index) throws IOException {
            Piece piece = pieces.get(index);
            int step = rowsPerBlock(piece, blockBytes);
            int first = (rows[next] - piece.first()) / step;
            int last = first;
            for (int at = next; at < rows.length && rows[at] < piece.end(); at++) {
                int block = (rows[at] - piece.first()) / step;
                if (block > last + 1) {
                    break;
                }
                last = block;
            }
            int[] offsets = starts[index];
            ByteBuffer bytes = in.read(index, offsets[first], offsets[last + 1] - offsets[first]);
            for (int block = first; block <= last; block++) {
                int length = offsets[block + 1] - offsets[block];
                take(open(bytes.slice(offsets[block] - offsets[first], length)), piece.first() + block * step);
            }
        }

        private HostTable open(ByteBuffer block) throws IOException {
            try {
                return format.read(StateCodec.unframe(block));
            } catch (RuntimeException e) {
                throw new IOException("A block is damaged", e);
            }
        }

        /** Appends the wanted rows of a block, whose first row has this index in the chunk. */
        private void take(HostTable block, int firstRow) {
            if (result == null) {
                result = new ColumnBuilder(block.schema());
            }
            HostColumn all = block.asColumn();
            int end = firstRow + block.rowCount();
            while (next < rows.length && rows[next] < end) {
                int from = rows[next];
                int to = from;
                while (next < rows.length && rows[next] == to && to < end) {
                    next++;
                    to++;
                }
                result.appendRange(all, from - firstRow, to - firstRow);
            }
        }
    }
}

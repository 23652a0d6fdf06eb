package io.flinkgpu.state.tier;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.table.Checksums;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.store.StateCodec;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.List;
import java.util.function.IntFunction;
import org.apache.flink.table.types.logical.RowType;

/**
 * A chunk in a local file from which single rows are cheap to read. Each piece is cut into blocks
 * of a few KiB, and a row costs one read of its block. A block is a CRC-32C, and then a {@link
 * StateCodec} frame of {@link RowBytes}.
 *
 * <p>Its {@link TieredTable} owns it, and closing deletes the file. Any thread may read it.
 */
final class RowBlockFile implements Resource {
    /** The approximate size of a block before compression, unless it is one larger row. */
    private static final int COMPRESSED_BLOCK_BYTES = 4 << 10;

    /** Smaller blocks are quicker to read, but each takes four bytes of heap. */
    static final int PLAIN_BLOCK_BYTES = 2 << 10;

    /**
     * Where the blocks of one piece are.
     *
     * @param starts the offset of each block, followed by the end of the last one
     */
    @SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
    record Directory(int rowsPerBlock, int[] starts) {}

    /** The blocks of one piece, back to back. */
    record Blocks(ByteBuffer bytes, Directory directory) {}

    private final SpillFile file;
    private final List<Piece> pieces;
    private final Directory[] directories;
    private final RowType schema;
    private final RowBytes format;

    /** Writes the pieces' blocks to a new file, each piece as soon as the function returns it. */
    RowBlockFile(
            Path folder,
            List<Piece> pieces,
            RowType schema,
            IntFunction<Blocks> blocks,
            StateMetrics metrics) {
        Directory[] written = new Directory[pieces.size()];
        this.file =
                SpillFile.write(
                        folder,
                        pieces.size(),
                        piece -> {
                            Blocks next = blocks.apply(piece);
                            written[piece] = next.directory();
                            return next.bytes();
                        },
                        metrics,
                        Tier.STORED);
        this.pieces = pieces;
        this.directories = written;
        this.schema = schema;
        this.format = new RowBytes(schema);
    }

    /** Cuts a piece of a chunk into blocks. Any thread may call this. */
    static Blocks seal(HostTable chunk, Piece piece, GpuOptions.Compression codec) {
        HostTable rows = chunk.view(piece.first(), piece.end());
        if (codec != GpuOptions.Compression.NONE) {
            // Compression is most of a block's cost, so it must save a quarter of the first one.
            int step = rowsPerBlock(piece, COMPRESSED_BLOCK_BYTES);
            HostTable sample = chunk.view(piece.first(), piece.first() + step);
            if (encode(sample, step, codec).bytes().limit() <= RowBytes.maxBytes(sample) * 3 / 4) {
                return encode(rows, step, codec);
            }
        }
        return encode(rows, rowsPerBlock(piece, PLAIN_BLOCK_BYTES), GpuOptions.Compression.NONE);
    }

    private static int rowsPerBlock(Piece piece, long blockBytes) {
        return (int) Math.max(1, blockBytes * piece.rows() / Math.max(blockBytes, piece.bytes()));
    }

    private static Blocks encode(HostTable rows, int step, GpuOptions.Compression codec) {
        HostColumn all = rows.asColumn();
        RowBytes format = new RowBytes(rows.schema());
        int[] starts = new int[(rows.rowCount() + step - 1) / step + 1];
        long headers = (long) starts.length * (Integer.BYTES + StateCodec.FRAME_HEADER_BYTES);
        ByteBuffer out =
                ByteBuffer.allocate(Math.toIntExact(RowBytes.maxBytes(rows) + headers))
                        .order(LITTLE_ENDIAN);
        for (int block = 0; block + 1 < starts.length; block++) {
            int frame = starts[block] + Integer.BYTES;
            out.position(frame + StateCodec.FRAME_HEADER_BYTES);
            for (int row = block * step;
                    row < Math.min((block + 1) * step, rows.rowCount());
                    row++) {
                format.writeRow(all, row, out);
            }
            StateCodec.frameInPlace(codec, out, frame);
            out.putInt(starts[block], Checksums.crc32c(out.slice(frame, out.position() - frame)));
            starts[block + 1] = out.position();
        }
        return new Blocks(out.flip(), new Directory(step, starts));
    }

    /** Returns the rows with these indexes, which must be ascending. */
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
        private final ColumnBuilder result = new ColumnBuilder(schema);
        private byte[] buffer = new byte[0];

        /** The index in {@code rows} of the first row that is not yet in the result. */
        private int next;

        Reading(SpillFile.RecordReader in, int[] rows) {
            this.in = in;
            this.rows = rows;
        }

        HostTable readAll() throws IOException {
            for (int piece = 0; next < rows.length; piece++) {
                while (next < rows.length && rows[next] < pieces.get(piece).end()) {
                    readAdjacentBlocks(pieces.get(piece), piece);
                }
            }
            return HostTable.ofFields(result.build());
        }

        private void readAdjacentBlocks(Piece piece, int index) throws IOException {
            int step = directories[index].rowsPerBlock();
            int first = (rows[next] - piece.first()) / step;
            int last = first;
            for (int at = next; at < rows.length && rows[at] < piece.end(); at++) {
                int block = (rows[at] - piece.first()) / step;
                if (block > last + 1) {
                    break;
                }
                last = block;
            }
            int[] offsets = directories[index].starts();
            int length = offsets[last + 1] - offsets[first];
            if (buffer.length < length) {
                buffer = new byte[Math.max(length, 2 * buffer.length)];
            }
            in.read(index, offsets[first], buffer, length);
            for (int block = first; block <= last; block++) {
                ByteBuffer content =
                        open(offsets[block] - offsets[first], offsets[block + 1] - offsets[first]);
                int row = piece.first() + block * step;
                for (int end = Math.min(row + step, piece.end());
                        next < rows.length && rows[next] < end;
                        row++) {
                    if (row == rows[next]) {
                        format.readRow(content, result);
                        next++;
                    } else {
                        RowBytes.skipRow(content);
                    }
                }
            }
        }

        private ByteBuffer open(int from, int to) throws IOException {
            ByteBuffer block = ByteBuffer.wrap(buffer, from, to - from).order(LITTLE_ENDIAN);
            if (block.getInt() != Checksums.crc32c(block)) {
                throw new IOException("It is damaged: the checksum of a block does not match");
            }
            return StateCodec.unframe(block).order(LITTLE_ENDIAN);
        }
    }
}

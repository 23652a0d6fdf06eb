package io.flinkgpu.state.checkpoint;

import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.state.store.Piece;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import org.apache.flink.runtime.state.KeyGroupRange;

/** Divides one chunk into the sections and blocks of the {@link ChunkFormat}. */
final class BlockPlanner {
    /** The device compresses only ranges that begin at a multiple of this. */
    private static final int ALIGNMENT = Long.BYTES;

    /** A section has about this many bytes for each column, unless the chunk is smaller. */
    private static final int SECTION_BYTES_PER_COLUMN = 32 << 10;

    private final DeviceColumn shape;
    private final IntFunction<ByteBuffer> offsetsOf;
    private final int blockBytes;
    private final Map<Integer, ByteBuffer> offsets = new HashMap<>();

    /**
     * Creates the planner of one chunk.
     *
     * @param shape the chunk as one ROW column, whose addresses are not used
     * @param offsetsOf returns the little-endian buffer of offsets with a number. It is called at
     *     most once for each, and not at all for a chunk of one section.
     * @param blockBytes the most bytes of a block, which must be a multiple of 8
     */
    BlockPlanner(DeviceColumn shape, IntFunction<ByteBuffer> offsetsOf, int blockBytes) {
        this.shape = shape;
        this.offsetsOf = offsetsOf;
        this.blockBytes = blockBytes;
    }

    /** Groups a chunk's pieces, which are sorted by key group, into sections. */
    static List<ChunkFormat.Section> sections(List<Piece> pieces, int columns) {
        List<ChunkFormat.Section> sections = new ArrayList<>();
        long bytes = 0;
        for (int first = 0, last = 0; last < pieces.size(); last++) {
            Piece piece = pieces.get(last);
            int group = piece.id().keyGroup();
            bytes += piece.bytes();
            if (last + 1 == pieces.size()
                    || (pieces.get(last + 1).id().keyGroup() != group
                            && bytes >= (long) columns * SECTION_BYTES_PER_COLUMN)) {
                Piece opening = pieces.get(first);
                sections.add(
                        new ChunkFormat.Section(
                                KeyGroupRange.of(opening.id().keyGroup(), group),
                                opening.first(),
                                piece.end()));
                first = last + 1;
                bytes = 0;
            }
        }
        return sections;
    }

    List<ChunkFormat.Block> blocksOf(ChunkFormat.Section section) {
        List<ChunkFormat.Block> blocks = new ArrayList<>();
        addColumn(shape, 0, section.firstRow(), section.endRow(), blocks);
        return blocks;
    }

    /**
     * Adds the blocks of a column's rows, and of its children's.
     *
     * @param buffer the number of the column's first buffer
     * @return the number of the first buffer after those of its children
     */
    private int addColumn(
            DeviceColumn column, int buffer, int from, int to, List<ChunkFormat.Block> blocks) {
        Layout layout = Layout.of(column.type());
        int first = from;
        int end = to;
        if (from < to) {
            if (column.nullCount() > 0) {
                addRange(buffer, from / Byte.SIZE, Layout.bitmapBytes(to), blocks);
            }
            if (layout.hasOffsets()) {
                addRange(buffer + 1, from * Integer.BYTES, (to + 1) * Integer.BYTES, blocks);
                first = offsetAt(column, buffer + 1, from);
                end = offsetAt(column, buffer + 1, to);
            }
            if (!layout.isNested()) {
                int width = Math.max(1, layout.width());
                addRange(buffer + 2, first * width, end * width, blocks);
            }
        }
        int next = buffer + ChunkFormat.BUFFERS_PER_COLUMN;
        for (DeviceColumn child : column.children()) {
            next = addColumn(child, next, first, end, blocks);
        }
        return next;
    }

    private int offsetAt(DeviceColumn column, int buffer, int row) {
        if (row == 0) {
            return 0;
        } else if (row == column.rows()) {
            return column.children().isEmpty()
                    ? (int) column.dataBytes()
                    : column.children().get(0).rows();
        }
        return offsets.computeIfAbsent(buffer, offsetsOf::apply).getInt(row * Integer.BYTES);
    }

    private void addRange(int buffer, int from, int to, List<ChunkFormat.Block> blocks) {
        for (long at = (long) from - from % ALIGNMENT; from < to && at < to; at += blockBytes) {
            blocks.add(
                    new ChunkFormat.Block(buffer, (int) at, (int) Math.min(blockBytes, to - at)));
        }
    }
}

package io.flinkgpu.state.checkpoint;

import static java.nio.ByteOrder.LITTLE_ENDIAN;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.kernel.TableImage;
import io.flinkgpu.core.table.Checksums;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.TableFormat;
import io.flinkgpu.state.store.StateCodec;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.function.Function;
import java.util.stream.LongStream;
import org.apache.flink.core.fs.FSDataInputStream;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * The format of a chunk in a checkpoint. It holds ranges of the columns' buffers as they are in
 * memory, so the device can compress them where they lie.
 *
 * <pre>
 * chunk   = head section*
 * head    = codec:int8 length:int32 schema column count:int32 entry*
 * column  = rows:int32 nulls:int32 data-length:int32 column*
 * entry   = first-key-group:int32 last-key-group:int32 first-row:int32 end-row:int32
 *           length:int32 crc32c:int32
 * section = count:int32 block* payload*
 * block   = buffer:int32 offset:int32 raw-length:int32 stored-length:int32
 * </pre>
 *
 * <p>Numbers are little-endian, and the codec is one of {@link StateCodec}. The schema is an empty
 * table in the {@link TableFormat}, and the first column is a ROW of all the others. Each column,
 * in pre-order, has three numbered buffers: its validity, offsets and data.
 *
 * <p>A section holds the bytes of each buffer that some whole key groups need, so after a rescale a
 * subtask reads little more than its own rows. The blocks of adjacent sections may overlap. A block
 * whose two lengths are equal is not compressed.
 */
final class ChunkFormat {
    static final int BUFFERS_PER_COLUMN = 3;

    private static final int ENTRY_INTS = 6;
    private static final int BLOCK_INTS = 4;

    /** The rows of some whole key groups, from {@code firstRow} up to {@code endRow}. */
    record Section(KeyGroupRange keyGroups, int firstRow, int endRow) {}

    /** A range of one buffer, which is compressed by itself. */
    record Block(int buffer, int offset, int length) {}

    /**
     * The rows of a chunk that belong to some key groups.
     *
     * @param firstRow the index that the first of them has in the whole chunk
     */
    record Decoded(HostTable rows, int firstRow) {}

    /** Remembers the last schema that was read, so use one instance for the chunks of a state. */
    private final TableFormat schemas = new TableFormat();

    /** Returns a column and all its descendants, in pre-order. */
    static <C> List<C> preOrder(C root, Function<C, List<C>> children) {
        List<C> all = new ArrayList<>(List.of(root));
        children.apply(root).forEach(child -> all.addAll(preOrder(child, children)));
        return all;
    }

    /** Returns the address of each numbered buffer. */
    static long[] addresses(DeviceColumn root) {
        return preOrder(root, DeviceColumn::children).stream()
                .flatMapToLong(
                        column -> LongStream.of(column.validity(), column.offsets(), column.data()))
                .toArray();
    }

    /** Returns a section's bytes, given the stored form of each block. */
    static byte[] section(List<Block> blocks, List<ByteBuffer> payloads) {
        ByteBuffer out =
                ByteBuffer.allocate(
                                (1 + BLOCK_INTS * blocks.size()) * Integer.BYTES
                                        + payloads.stream().mapToInt(ByteBuffer::remaining).sum())
                        .order(LITTLE_ENDIAN)
                        .putInt(blocks.size());
        for (int index = 0; index < blocks.size(); index++) {
            Block block = blocks.get(index);
            out.putInt(block.buffer()).putInt(block.offset()).putInt(block.length());
            out.putInt(payloads.get(index).remaining());
        }
        payloads.forEach(out::put);
        return out.array();
    }

    /**
     * Returns the head of a chunk.
     *
     * @param shape the chunk as one ROW column, whose addresses are not used
     * @param stored the bytes of each section
     */
    static byte[] head(
            GpuOptions.Compression codec,
            DeviceColumn shape,
            List<Section> sections,
            List<byte[]> stored) {
        byte[] schema = new TableFormat().write(HostTable.of((RowType) shape.type(), List.of()));
        List<DeviceColumn> columns = preOrder(shape, DeviceColumn::children);
        int ints = 2 + 3 * columns.size() + ENTRY_INTS * sections.size();
        ByteBuffer out =
                ByteBuffer.allocate(1 + schema.length + ints * Integer.BYTES).order(LITTLE_ENDIAN);
        out.put(StateCodec.numberOf(codec)).putInt(schema.length).put(schema);
        for (DeviceColumn column : columns) {
            out.putInt(column.rows())
                    .putInt(column.nullCount())
                    .putInt(Math.toIntExact(column.dataBytes()));
        }
        out.putInt(sections.size());
        for (int index = 0; index < sections.size(); index++) {
            Section section = sections.get(index);
            out.putInt(section.keyGroups().getStartKeyGroup())
                    .putInt(section.keyGroups().getEndKeyGroup());
            out.putInt(section.firstRow()).putInt(section.endRow());
            out.putInt(stored.get(index).length)
                    .putInt(Checksums.crc32c(ByteBuffer.wrap(stored.get(index))));
        }
        return out.array();
    }

    /** Reads and verifies the rows of the wanted key groups, which may be none, onto the heap. */
    Decoded read(FSDataInputStream in, Extent extent, KeyGroupRange wanted) throws IOException {
        ByteBuffer head = ByteBuffer.wrap(extent.readHead(in)).order(LITTLE_ENDIAN);
        GpuOptions.Compression codec = StateCodec.withNumber(head.get());
        byte[] emptyTable = new byte[head.getInt()];
        head.get(emptyTable);
        HostTable empty = schemas.read(ByteBuffer.wrap(emptyTable));
        DeviceColumn shape = readColumn(head, empty.schema());
        TableImage layout = TableImage.of(empty.schema(), shape.rows(), shape.children());
        long[] starts = addresses(layout.root());
        ByteBuffer image = ByteBuffer.allocate(layout.size());

        int from = layout.rows();
        int to = 0;
        long position = extent.headBytes();
        for (int count = head.getInt(); count > 0; count--) {
            Section section =
                    new Section(
                            KeyGroupRange.of(head.getInt(), head.getInt()),
                            head.getInt(),
                            head.getInt());
            int length = head.getInt();
            int checksum = head.getInt();
            if (section.keyGroups().getIntersection(wanted).getNumberOfKeyGroups() > 0) {
                unpack(extent.read(in, position, length, checksum), codec, image, starts);
                from = Math.min(from, section.firstRow());
                to = section.endRow();
            }
            position += length;
        }

        HostTable all = layout.view(image);
        HostColumn groups = all.column(0);
        while (from < to && !wanted.contains(groups.getInt(from))) {
            from++;
        }
        while (from < to && !wanted.contains(groups.getInt(to - 1))) {
            to--;
        }
        return from >= to
                ? new Decoded(empty, 0)
                : new Decoded(to - from == all.rowCount() ? all : all.view(from, to), from);
    }

    private static DeviceColumn readColumn(ByteBuffer head, LogicalType type) {
        int rows = head.getInt();
        int nulls = head.getInt();
        int dataBytes = head.getInt();
        List<DeviceColumn> children = new ArrayList<>();
        Layout.children(type).forEach(child -> children.add(readColumn(head, child)));
        return new DeviceColumn(type, rows, nulls, 0, 0, 0, dataBytes, children);
    }

    /** Decompresses each block of a section into its place in the image. */
    private static void unpack(
            byte[] section, GpuOptions.Compression codec, ByteBuffer image, long[] starts) {
        ByteBuffer blocks = ByteBuffer.wrap(section).order(LITTLE_ENDIAN);
        int count = blocks.getInt();
        for (int at = (1 + BLOCK_INTS * count) * Integer.BYTES; count > 0; count--) {
            Block block = new Block(blocks.getInt(), blocks.getInt(), blocks.getInt());
            int length = blocks.getInt();
            StateCodec.decompress(
                    codec,
                    ByteBuffer.wrap(section, at, length),
                    image.slice((int) starts[block.buffer()] + block.offset(), block.length()));
            at += length;
        }
    }
}

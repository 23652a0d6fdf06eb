package io.flinkgpu.core.table;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.table.types.logical.utils.LogicalTypeParser;

/**
 * The serialized form of a table, for the network and for stored state. Both engines use it.
 * Thread-safe.
 *
 * <pre>
 * table  = magic:int32 version:int32 crc32c-of-the-rest:int32 schema:buffer column
 * column = rows:int32 nulls:int32 validity:buffer offsets:buffer data:buffer column*
 * buffer = length:int32 bytes
 * </pre>
 *
 * <p>Numbers are little-endian. The schema is SQL text, the first column is a ROW of all the
 * others, and the buffers are those of {@link Layout}.
 */
@Internal
public final class TableFormat {
    /** Checkpoints hold this format: a change needs a new version, and a reader for the old. */
    public static final int VERSION = 1;

    private static final int MAGIC = 0x54504746; // "FGPT"
    private static final int HEADER_BYTES = Checksums.CHECKED_BYTES_OFFSET;
    private static final int COLUMN_HEADER_BYTES = 5 * Integer.BYTES;

    private record SchemaText(RowType schema, ByteBuffer text) {
        static SchemaText of(RowType schema) {
            return new SchemaText(
                    schema, ByteBuffer.wrap(schema.asSerializableString().getBytes(UTF_8)));
        }
    }

    /**
     * The most recent schema and its text. Consecutive tables mostly have equal schemas, and
     * printing or parsing one can cost more than writing or reading the table.
     */
    private volatile SchemaText lastSchema = SchemaText.of(RowType.of());

    public byte[] write(HostTable table) {
        return write(table, new byte[0]).array();
    }

    /**
     * Writes a table at the start of {@code reused}, or into a new array of the exact size if that
     * is too small. The limit of the returned buffer is the end of the table.
     */
    ByteBuffer write(HostTable table, byte[] reused) {
        SchemaText cached = lastSchema;
        if (!table.schema().equals(cached.schema())) {
            cached = SchemaText.of(table.schema());
            lastSchema = cached;
        }
        HostColumn all = table.asColumn();
        long size =
                HEADER_BYTES
                        + Integer.BYTES
                        + cached.text().limit()
                        + headerBytes(all)
                        + all.sizeInBytes();
        byte[] bytes = size <= reused.length ? reused : new byte[Math.toIntExact(size)];
        ByteBuffer out = ByteBuffer.wrap(bytes, 0, (int) size).order(LITTLE_ENDIAN);
        out.putInt(MAGIC).putInt(VERSION).putInt(0);
        writeBuffer(out, cached.text());
        writeColumn(out, all);
        return out.putInt(Checksums.CHECKSUM_OFFSET, Checksums.of(out));
    }

    /** Returns whether the remaining bytes hold a header that begins with the magic number. */
    private static boolean isTable(ByteBuffer bytes) {
        return bytes.remaining() >= HEADER_BYTES
                && bytes.slice().order(LITTLE_ENDIAN).getInt() == MAGIC;
    }

    /**
     * Reads the table in the remaining bytes. The result shares their memory.
     *
     * @throws IOException if the bytes are not a table, are damaged or have an unknown version
     */
    public HostTable read(ByteBuffer bytes) throws IOException {
        if (!isTable(bytes)) {
            throw new IOException("These bytes are not a flink-gpu table.");
        }
        ByteBuffer in = bytes.slice().order(LITTLE_ENDIAN).position(Integer.BYTES);
        int version = in.getInt();
        if (version != VERSION) {
            throw new IOException(
                    String.format(
                            "The table has format version %d, but this release of flink-gpu reads"
                                    + " version %d.",
                            version, VERSION));
        }
        if (in.getInt() != Checksums.of(in)) {
            throw new IOException("The table is damaged: its checksum does not match.");
        }
        ByteBuffer schemaText = readBuffer(in);
        SchemaText cached = lastSchema;
        if (!schemaText.equals(cached.text())) {
            String text = UTF_8.decode(schemaText.duplicate()).toString();
            cached =
                    new SchemaText(
                            (RowType)
                                    LogicalTypeParser.parse(
                                            text, TableFormat.class.getClassLoader()),
                            ByteBuffer.wrap(text.getBytes(UTF_8)));
            lastSchema = cached;
        }
        return HostTable.ofFields(readColumn(in, cached.schema()));
    }

    private static long headerBytes(HostColumn column) {
        return COLUMN_HEADER_BYTES
                + column.children().stream().mapToLong(TableFormat::headerBytes).sum();
    }

    private static void writeColumn(ByteBuffer out, HostColumn column) {
        out.putInt(column.rows()).putInt(column.nullCount());
        writeBuffer(out, column.validity());
        writeBuffer(out, column.offsets());
        writeBuffer(out, column.data());
        column.children().forEach(child -> writeColumn(out, child));
    }

    private static HostColumn readColumn(ByteBuffer in, LogicalType type) {
        int rows = in.getInt();
        int nulls = in.getInt();
        ByteBuffer validity = readBuffer(in);
        ByteBuffer offsets = readBuffer(in);
        ByteBuffer data = readBuffer(in);
        List<HostColumn> children = new ArrayList<>();
        for (LogicalType child : Layout.children(type)) {
            children.add(readColumn(in, child));
        }
        return new HostColumn(type, rows, nulls, validity, offsets, data, children);
    }

    private static void writeBuffer(ByteBuffer out, ByteBuffer buffer) {
        out.putInt(buffer.limit()).put(buffer.duplicate());
    }

    private static ByteBuffer readBuffer(ByteBuffer in) {
        int length = in.getInt();
        ByteBuffer buffer = in.slice(in.position(), length);
        in.position(in.position() + length);
        return buffer;
    }
}

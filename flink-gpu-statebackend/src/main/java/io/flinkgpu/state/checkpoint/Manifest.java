package io.flinkgpu.state.checkpoint;

import static java.nio.charset.StandardCharsets.UTF_8;

import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.table.Checksums;
import io.flinkgpu.state.store.Piece;
import io.flinkgpu.state.store.StateHeader;
import java.io.DataOutput;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.function.Supplier;
import java.util.stream.IntStream;
import org.apache.flink.core.memory.DataOutputSerializer;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.jspecify.annotations.Nullable;

/**
 * The table of contents of one subtask's checkpoint or native savepoint.
 *
 * <pre>
 * manifest = version:int32 key-hash-version:int32 crc32c-of-the-rest:int32 first-key-group:int32
 *            last-key-group:int32 sequence:int64 count:int32 table*
 * table    = name:text signature:text horizon:int64* count:int32 chunk*
 * chunk    = first-key-group:int32 last-key-group:int32 bytes:int64 extent
 *            has-removed-rows:int8 extent?
 * extent   = file:uuid offset:int64 length:int64 head-length:int32 head-crc32c:int32
 * text     = length:int32 utf-8
 * </pre>
 *
 * <p>Numbers are big-endian, and a table has a horizon for each key group. A data file is a
 * sequence of blobs, with nothing around them. The version also covers their formats, which {@link
 * ChunkFormat} and {@link RemovedRows} define.
 *
 * @param sequence the number of the operator's last row
 */
record Manifest(KeyGroupRange keyGroups, long sequence, List<Table> tables) {
    /** Checkpoints hold this format: a change needs a new version, and a reader for the old one. */
    static final int VERSION = 1;

    record Table(String name, String signature, List<Long> horizons, List<Chunk> chunks) {}

    /**
     * Where one chunk is.
     *
     * @param keyGroups the key groups of its first and its last row
     * @param bytes its size before compression
     */
    record Chunk(KeyGroupRange keyGroups, long bytes, Extent rows, @Nullable Extent removed) {}

    static Manifest of(OperatorSnapshot snapshot, BlobLocations locations) {
        List<Table> tables = new ArrayList<>();
        for (CheckpointedTable.Snapshot table : snapshot.tables()) {
            List<Chunk> chunks = new ArrayList<>();
            for (CheckpointedTable.Chunk chunk : table.chunks()) {
                List<Piece> pieces = chunk.table().pieces();
                RemovedRows removed = chunk.removed();
                chunks.add(
                        new Chunk(
                                KeyGroupRange.of(
                                        pieces.get(0).id().keyGroup(),
                                        pieces.get(pieces.size() - 1).id().keyGroup()),
                                chunk.table().bytes(),
                                locations.extentOf(new ChunkBlob(chunk.table())),
                                removed == null ? null : locations.extentOf(removed)));
            }
            tables.add(new Table(table.name(), table.signature(), table.horizons(), chunks));
        }
        return new Manifest(snapshot.keyGroups(), snapshot.sequence(), tables);
    }

    byte[] toBytes() throws IOException {
        DataOutputSerializer out = new DataOutputSerializer(1024);
        out.writeInt(VERSION);
        out.writeInt(KeyHash.VERSION);
        out.writeInt(0);
        writeRange(out, keyGroups);
        out.writeLong(sequence);
        out.writeInt(tables.size());
        for (Table table : tables) {
            writeText(out, table.name());
            writeText(out, table.signature());
            for (long horizon : table.horizons()) {
                out.writeLong(horizon);
            }
            out.writeInt(table.chunks().size());
            for (Chunk chunk : table.chunks()) {
                writeRange(out, chunk.keyGroups());
                out.writeLong(chunk.bytes());
                writeExtent(out, chunk.rows());
                Extent removed = chunk.removed();
                out.writeBoolean(removed != null);
                if (removed != null) {
                    writeExtent(out, removed);
                }
            }
        }
        ByteBuffer bytes = ByteBuffer.wrap(out.getCopyOfBuffer());
        return bytes.putInt(Checksums.CHECKSUM_OFFSET, Checksums.of(bytes)).array();
    }

    private static void writeRange(DataOutput out, KeyGroupRange range) throws IOException {
        out.writeInt(range.getStartKeyGroup());
        out.writeInt(range.getEndKeyGroup());
    }

    private static void writeText(DataOutput out, String text) throws IOException {
        byte[] bytes = text.getBytes(UTF_8);
        out.writeInt(bytes.length);
        out.write(bytes);
    }

    private static void writeExtent(DataOutput out, Extent extent) throws IOException {
        out.writeLong(extent.file().getMostSignificantBits());
        out.writeLong(extent.file().getLeastSignificantBits());
        out.writeLong(extent.offset());
        out.writeLong(extent.length());
        out.writeInt(extent.headBytes());
        out.writeInt(extent.headChecksum());
    }

    static Manifest read(byte[] bytes) throws IOException {
        ByteBuffer in = StateHeader.verified(bytes, VERSION);
        KeyGroupRange keyGroups = readRange(in);
        long sequence = in.getLong();
        return new Manifest(
                keyGroups, sequence, repeat(in.getInt(), () -> readTable(in, keyGroups)));
    }

    private static Table readTable(ByteBuffer in, KeyGroupRange keyGroups) {
        return new Table(
                readText(in),
                readText(in),
                repeat(keyGroups.getNumberOfKeyGroups(), in::getLong),
                repeat(in.getInt(), () -> readChunk(in)));
    }

    private static Chunk readChunk(ByteBuffer in) {
        return new Chunk(
                readRange(in), in.getLong(), readExtent(in), in.get() == 0 ? null : readExtent(in));
    }

    private static KeyGroupRange readRange(ByteBuffer in) {
        return KeyGroupRange.of(in.getInt(), in.getInt());
    }

    private static String readText(ByteBuffer in) {
        byte[] text = new byte[in.getInt()];
        in.get(text);
        return new String(text, UTF_8);
    }

    private static Extent readExtent(ByteBuffer in) {
        return new Extent(
                new UUID(in.getLong(), in.getLong()),
                in.getLong(),
                in.getLong(),
                in.getInt(),
                in.getInt());
    }

    private static <T> List<T> repeat(int count, Supplier<T> next) {
        return IntStream.range(0, count).mapToObj(index -> next.get()).toList();
    }
}

package io.flinkgpu.state.checkpoint;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.kernel.Codec;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.kernel.DeviceRange;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.kernel.TableImage;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.memory.MemoryGuard;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.store.StateCodec;
import io.flinkgpu.state.tier.TieredTable;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Iterator;
import java.util.List;
import java.util.Optional;
import java.util.stream.Stream;

/**
 * Writes one chunk in the {@link ChunkFormat}. The device compresses it if the engine has kernels
 * and there is room without spilling state, and otherwise the calling thread does.
 */
final class ChunkEncoder {
    /** The device's time depends on the size of a block, and not on the number of blocks. */
    private static final int DEVICE_BLOCK_BYTES = 16 << 10;

    private static final int HOST_BLOCK_BYTES = 256 << 10;

    /**
     * An upper bound on the device memory that loading and compressing a chunk take, as a multiple
     * of its size.
     */
    private static final int DEVICE_MEMORY_FACTOR = 9;

    /** The compressed blocks of all sections, back to back in pinned memory. */
    private record Packed(
            DeviceColumn shape,
            List<List<ChunkFormat.Block>> blocks,
            List<DeviceRange> stored,
            HostBuffer buffer)
            implements Resource {
        @Override
        public void close() {
            buffer.close();
        }
    }

    private final TieredTable table;
    private final Engine engine;
    private final GpuOptions.Compression codec;
    private final boolean usesDevice;

    ChunkEncoder(TieredTable table) {
        this.table = table;
        this.engine = table.placement().engine();
        this.codec = table.placement().compression();
        this.usesDevice =
                engine.memory().guard().hasRoomFor(DEVICE_MEMORY_FACTOR * table.bytes())
                        && engine.kernels()
                                .flatMap(device -> deviceCodec().filter(device::hasRoomToCompress))
                                .isPresent();
    }

    /** Whether the device will compress the rows, if they are given to {@link #encode} there. */
    boolean usesDevice() {
        return usesDevice;
    }

    /** Returns the head and the sections, on the heap, given all the rows of the chunk. */
    List<byte[]> encode(GpuTable rows) {
        List<ChunkFormat.Section> sections =
                BlockPlanner.sections(table.pieces(), rows.schema().getFieldCount());
        MemoryGuard guard = engine.memory().guard();
        return engine.kernels()
                .filter(device -> usesDevice && !(rows instanceof HostTable))
                .flatMap(device -> guard.attempt(() -> compressOnDevice(device, rows, sections)))
                .map(packed -> fromPinned(packed, sections))
                .orElseGet(() -> compressOnHost(rows, sections));
    }

    private Optional<Codec> deviceCodec() {
        return switch (codec) {
            case NONE -> Optional.empty();
            case LZ4 -> Optional.of(Codec.LZ4);
            case ZSTD -> Optional.of(Codec.ZSTD);
        };
    }

    private Packed compressOnDevice(
            KernelDevice device, GpuTable rows, List<ChunkFormat.Section> sections) {
        try (Scope scope = new Scope()) {
            DeviceColumn root =
                    new DeviceColumn(
                            rows.schema(),
                            rows.rowCount(),
                            0,
                            0,
                            0,
                            0,
                            0,
                            device.columns(rows, scope));
            List<DeviceColumn> columns = ChunkFormat.preOrder(root, DeviceColumn::children);
            long[] addresses = ChunkFormat.addresses(root);
            BlockPlanner planner =
                    new BlockPlanner(
                            root,
                            buffer -> {
                                DeviceColumn column =
                                        columns.get(buffer / ChunkFormat.BUFFERS_PER_COLUMN);
                                return device.read(addresses[buffer], (int) column.offsetBytes());
                            },
                            DEVICE_BLOCK_BYTES);
            List<List<ChunkFormat.Block>> blocks =
                    sections.stream().map(planner::blocksOf).toList();
            List<DeviceRange> raw =
                    blocks.stream()
                            .flatMap(List::stream)
                            .map(
                                    block ->
                                            new DeviceRange(
                                                    addresses[block.buffer()] + block.offset(),
                                                    block.length()))
                            .toList();
            List<DeviceRange> stored =
                    new ArrayList<>(device.compress(deviceCodec().orElseThrow(), raw, scope));
            for (int index = 0; index < raw.size(); index++) {
                if (stored.get(index).length() >= raw.get(index).length()) {
                    stored.set(index, raw.get(index));
                }
            }
            return new Packed(root, blocks, stored, device.downloadPacked(stored, scope));
        }
    }

    private List<byte[]> fromPinned(Packed packed, List<ChunkFormat.Section> sections) {
        try (packed) {
            List<byte[]> parts = new ArrayList<>();
            Iterator<DeviceRange> stored = packed.stored().iterator();
            int at = 0;
            for (List<ChunkFormat.Block> blocks : packed.blocks()) {
                List<ByteBuffer> payloads = new ArrayList<>();
                while (payloads.size() < blocks.size()) {
                    int length = stored.next().length();
                    payloads.add(packed.buffer().bytes().slice(at, length));
                    at += length;
                }
                parts.add(ChunkFormat.section(blocks, payloads));
            }
            table.placement().metrics().bytesCompressedOnDevice.inc(table.bytes());
            return withHead(packed.shape(), sections, parts);
        }
    }

    private List<byte[]> compressOnHost(GpuTable rows, List<ChunkFormat.Section> sections) {
        try (Scope lent = new Scope()) {
            HostTable onHost = rows.viewOnHost(lent);
            DeviceColumn shape = TableImage.of(List.of(onHost)).root();
            List<ByteBuffer> buffers =
                    ChunkFormat.preOrder(onHost.asColumn(), HostColumn::children).stream()
                            .flatMap(
                                    column ->
                                            Stream.of(
                                                    column.validity(),
                                                    column.offsets(),
                                                    column.data()))
                            .toList();
            BlockPlanner planner = new BlockPlanner(shape, buffers::get, HOST_BLOCK_BYTES);
            List<byte[]> parts = new ArrayList<>();
            for (ChunkFormat.Section section : sections) {
                List<ChunkFormat.Block> blocks = planner.blocksOf(section);
                parts.add(
                        ChunkFormat.section(
                                blocks,
                                blocks.stream()
                                        .map(block -> compress(buffers.get(block.buffer()), block))
                                        .toList()));
            }
            return withHead(shape, sections, parts);
        }
    }

    private ByteBuffer compress(ByteBuffer buffer, ChunkFormat.Block block) {
        if (codec == GpuOptions.Compression.NONE) {
            return buffer.slice(block.offset(), block.length());
        }
        byte[] raw = new byte[block.length()];
        buffer.get(block.offset(), raw);
        return ByteBuffer.wrap(StateCodec.compress(codec, raw));
    }

    private List<byte[]> withHead(
            DeviceColumn shape, List<ChunkFormat.Section> sections, List<byte[]> parts) {
        return Stream.concat(
                        Stream.of(ChunkFormat.head(codec, shape, sections, parts)), parts.stream())
                .toList();
    }
}

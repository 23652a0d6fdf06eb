package io.flinkgpu.state.tier;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import org.apache.flink.util.IOUtils;

/**
 * {@link IndexArray} in a local file, which is read and written one block at a time. The block size
 * starts small, and doubles for as long as each access is near the previous block.
 */
final class FileIndexArray implements IndexArray {
    private static final int MIN_BLOCK_BYTES = 2 << 10;
    private static final int MAX_BLOCK_BYTES = 64 << 10;

    /** The distance that counts as near. Copying this many bytes costs about one system call. */
    private static final int NEAR_BYTES = 8 << 10;

    private final Path path;
    private final FileChannel file;
    private final StateMetrics metrics;
    private final long bytes;

    /** The cached block: up to its limit, it holds the file's bytes from {@code blockStart} on. */
    private final ByteBuffer block;

    private long blockStart;
    private boolean changed;

    FileIndexArray(ChunkPlacement placement, long bytes) {
        this.path = SpillFile.newPath(placement.disk().folder());
        this.metrics = placement.metrics();
        this.bytes = bytes;
        this.block =
                ByteBuffer.allocate((int) Math.min(MAX_BLOCK_BYTES, Long.highestOneBit(bytes)))
                        .limit(0);
        try {
            file =
                    FileChannel.open(
                            path,
                            StandardOpenOption.CREATE_NEW,
                            StandardOpenOption.READ,
                            StandardOpenOption.WRITE,
                            StandardOpenOption.DELETE_ON_CLOSE);
        } catch (IOException e) {
            throw SpillFile.failure(path, e);
        }
        metrics.indexFileBytes.addAndGet(bytes);
    }

    @Override
    public boolean isInFile() {
        return true;
    }

    @Override
    public long get(long index) {
        return block.getLong(offsetOf(index));
    }

    @Override
    public void set(long index, long value) {
        block.putLong(offsetOf(index), value);
        changed = true;
    }

    /** Loads the block that holds an element, and returns the element's offset in that block. */
    private int offsetOf(long index) {
        long wanted = index * Long.BYTES;
        if (wanted < blockStart || wanted >= blockStart + block.limit()) {
            long start = System.nanoTime();
            try {
                loadBlock(wanted);
            } catch (IOException e) {
                throw SpillFile.failure(path, e);
            }
            metrics.disk.inc(System.nanoTime() - start);
        }
        return (int) (wanted - blockStart);
    }

    private void loadBlock(long wanted) throws IOException {
        for (block.rewind(); changed && block.hasRemaining(); ) {
            file.write(block, blockStart + block.position());
        }
        changed = false;
        boolean near =
                blockStart - NEAR_BYTES <= wanted
                        && wanted < blockStart + block.limit() + NEAR_BYTES;
        int size =
                Math.min(block.capacity(), Math.max(MIN_BLOCK_BYTES, near ? 2 * block.limit() : 0));
        blockStart = wanted - wanted % size;
        for (block.clear().limit(size); block.hasRemaining(); ) {
            if (file.read(block, blockStart + block.position()) < 0) {
                // The rest of the block lies beyond the end of the file, and reads as zeros.
                Arrays.fill(block.array(), block.position(), size, (byte) 0);
                return;
            }
        }
    }

    @Override
    public void close() {
        metrics.indexFileBytes.addAndGet(-bytes);
        IOUtils.closeQuietly(file);
    }
}

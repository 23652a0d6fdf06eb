package io.flinkgpu.state.tier;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Arrays;
import org.apache.flink.util.IOUtils;

/** {@link Words} in a local file, which is read and written a small block at a time. */
final class FileWords implements Words {
    private static final int BLOCK_BYTES = 2048;
    private static final int BLOCK_WORDS = BLOCK_BYTES / Long.BYTES;

    private final Path path;
    private final FileChannel file;
    private final StateMetrics metrics;
    private final long bytes;
    private final ByteBuffer block = ByteBuffer.allocate(BLOCK_BYTES);
    private long blockNumber = -1;
    private boolean changed;

    FileWords(Placement placement, long bytes) {
        this.path = SpillFile.newPath(placement.disk().folder());
        this.metrics = placement.metrics();
        this.bytes = bytes;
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
    public long get(long index) {
        return block.getLong(placeOf(index));
    }

    @Override
    public void set(long index, long value) {
        block.putLong(placeOf(index), value);
        changed = true;
    }

    /** Brings in a word's block, and returns where the word lies in it. */
    private int placeOf(long index) {
        if (index / BLOCK_WORDS != blockNumber) {
            long start = System.nanoTime();
            try {
                turnTo(index / BLOCK_WORDS);
            } catch (IOException e) {
                throw SpillFile.failure(path, e);
            }
            metrics.disk.inc(System.nanoTime() - start);
        }
        return (int) (index % BLOCK_WORDS) * Long.BYTES;
    }

    private void turnTo(long number) throws IOException {
        for (block.clear(); changed && block.hasRemaining(); ) {
            file.write(block, blockNumber * BLOCK_BYTES + block.position());
        }
        changed = false;
        blockNumber = number;
        for (block.clear(); block.hasRemaining(); ) {
            if (file.read(block, number * BLOCK_BYTES + block.position()) < 0) {
                // Nothing was ever written there.
                Arrays.fill(block.array(), block.position(), BLOCK_BYTES, (byte) 0);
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

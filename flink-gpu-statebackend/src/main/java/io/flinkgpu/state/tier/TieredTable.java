package io.flinkgpu.state.tier;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.state.store.Piece;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.jspecify.annotations.Nullable;

/**
 * The rows of one chunk, wherever they are. They are always in at least one place: in memory, in a
 * spill file or in keyed state.
 */
@Internal
public final class TieredTable implements Resource {
    private final Placement placement;
    private final List<Piece> pieces;
    private final long bytes;
    private @Nullable Copy copy;
    private @Nullable SpillFile file;

    /** Present once the pieces are in keyed state. */
    private @Nullable Resource stored;

    private boolean closed;

    /** What was read of it since it left the device. Only its task's thread counts. */
    private long rowsRead;

    private long bytesRead;

    TieredTable(Placement placement, List<Piece> pieces) {
        this.placement = placement;
        this.pieces = List.copyOf(pieces);
        this.bytes = pieces.stream().mapToLong(Piece::bytes).sum();
    }

    public List<Piece> pieces() {
        return pieces;
    }

    public int rows() {
        return pieces.get(pieces.size() - 1).end();
    }

    public long bytes() {
        return bytes;
    }

    public synchronized boolean isStored() {
        return stored != null;
    }

    public synchronized boolean isInFile() {
        return file != null;
    }

    Placement placement() {
        return placement;
    }

    /**
     * Notes a read from below the device, and says whether the table has now earned its way back. A
     * quarter of its rows earns that; where nothing has to make way, so does half of its pieces.
     */
    boolean earnsReturn(int rows, long pieceBytes, Budget device) {
        rowsRead += rows;
        bytesRead += pieceBytes;
        boolean earned =
                rowsRead >= rows() / 4
                        || (bytesRead >= bytes / 2 && bytes <= device.limit() - device.used());
        if (earned) {
            rowsRead = 0;
            bytesRead = 0;
        }
        return earned;
    }

    /** The copy in memory, for the caller to close; or null if the rows are only on disk. */
    synchronized @Nullable Copy retain() {
        return copy == null ? null : copy.retain();
    }

    /** The same, and the copy becomes the hottest of its tier. */
    synchronized @Nullable Copy use() {
        if (copy != null) {
            copy.budget().touch(copy);
        }
        return retain();
    }

    synchronized @Nullable SpillFile file() {
        return file;
    }

    synchronized boolean needsWriting() {
        return !closed && stored == null && file == null;
    }

    /** Takes over a copy in the place of any other. */
    synchronized void install(@Nullable Copy next) {
        if (copy != null) {
            copy.budget().forget(copy);
            copy.close();
        }
        copy = next;
        if (next != null) {
            next.budget().touch(next);
        }
    }

    /** The same, unless the table has moved or was closed since it had the expected copy. */
    @SuppressWarnings("ReferenceEquality")
    synchronized void replace(@Nullable Copy expected, @Nullable Copy next) {
        if (copy == expected && !closed) {
            install(next);
        } else if (next != null) {
            next.close();
        }
    }

    /** Takes over a file with all the pieces. */
    synchronized void written(SpillFile spilled) {
        if (needsWriting()) {
            file = spilled;
        } else {
            spilled.close();
        }
    }

    /** Notes that all the pieces are in keyed state, where they take so many bytes. */
    synchronized void stored(long storedBytes) {
        stored = placement.metrics().hold(Tier.STORED, storedBytes);
        deleteFile();
    }

    /** Frees the memory and the file. What is in keyed state stays there. */
    @Override
    public synchronized void close() {
        closed = true;
        install(null);
        deleteFile();
        if (stored != null) {
            stored.close();
            stored = null;
        }
    }

    private void deleteFile() {
        if (file != null) {
            file.close();
            file = null;
        }
    }
}

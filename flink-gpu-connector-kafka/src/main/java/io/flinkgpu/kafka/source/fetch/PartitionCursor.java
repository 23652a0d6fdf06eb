package io.flinkgpu.kafka.source.fetch;

import java.util.Optional;
import java.util.OptionalLong;
import org.apache.flink.annotation.Internal;
import org.apache.kafka.common.TopicPartition;

/**
 * The read position and status of one partition. It stays the same object when the partition moves
 * between the direct fetch and the consumer. Only the fetcher thread uses it.
 */
@Internal
public final class PartitionCursor {
    private final TopicPartition partition;
    private final long stoppingOffset;
    private Position position;
    private OptionalLong lag = OptionalLong.empty();
    private boolean paused;
    private boolean stalled = true;

    /**
     * A position in a partition's log.
     *
     * @param offset the offset of the next record to read
     * @param epoch the leader epoch of the record before it, by which a broker detects that the log
     *     has been truncated
     */
    public record Position(long offset, Optional<Integer> epoch) {
        static Position of(long offset, int epoch) {
            return new Position(offset, epoch < 0 ? Optional.empty() : Optional.of(epoch));
        }
    }

    /** Creates a cursor at offset {@code start}, which finishes before offset {@code stop}. */
    public PartitionCursor(TopicPartition partition, long start, long stop) {
        this.partition = partition;
        this.position = new Position(start, Optional.empty());
        this.stoppingOffset = stop;
    }

    public TopicPartition partition() {
        return partition;
    }

    public Position position() {
        return position;
    }

    void moveTo(Position next) {
        position = next;
    }

    /**
     * Drops the leader epoch and keeps the offset, for a topic that may have been deleted and
     * created again. A consumer that validated the epoch would take the new log for a truncated
     * one, and would skip to its end.
     */
    void forgetEpoch() {
        position = new Position(position.offset(), Optional.empty());
    }

    long stoppingOffset() {
        return stoppingOffset;
    }

    public boolean isFinished() {
        return position.offset() >= stoppingOffset;
    }

    /**
     * Returns how far the position was behind the log's end at the last fetch, if that is known.
     */
    public OptionalLong lag() {
        return lag;
    }

    void setLag(long offsets) {
        lag = OptionalLong.of(Math.max(0, offsets));
    }

    /**
     * Returns whether the partition may have records that are not arriving, as while its broker is
     * unreachable. Its silence must then not count towards idleness.
     */
    public boolean isStalled() {
        return stalled;
    }

    void setStalled(boolean stalled) {
        this.stalled = stalled;
    }

    public boolean isPaused() {
        return paused;
    }

    void setPaused(boolean paused) {
        this.paused = paused;
    }
}

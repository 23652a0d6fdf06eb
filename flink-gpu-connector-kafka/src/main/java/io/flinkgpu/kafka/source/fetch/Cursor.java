package io.flinkgpu.kafka.source.fetch;

import java.util.Optional;
import java.util.OptionalLong;
import org.apache.flink.annotation.Internal;
import org.apache.kafka.common.TopicPartition;

/** Where the reading of a partition stands. Only the fetching thread uses it. */
@Internal
public final class Cursor {
    private final TopicPartition partition;
    private final long stop;
    private Position position;
    private OptionalLong lag = OptionalLong.empty();
    private boolean paused;
    private boolean stalled = true;

    /**
     * A place in a partition's log.
     *
     * @param offset that of the next record
     * @param epoch the leader epoch of the record before, by which a broker tells that it is gone
     */
    public record Position(long offset, Optional<Integer> epoch) {
        static Position of(long offset, int epoch) {
            return new Position(offset, epoch < 0 ? Optional.empty() : Optional.of(epoch));
        }
    }

    /** Reads from {@code start} up to {@code stop}. */
    public Cursor(TopicPartition partition, long start, long stop) {
        this.partition = partition;
        this.position = new Position(start, Optional.empty());
        this.stop = stop;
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
     * Keeps the offset alone, for a log that may be another topic's. A consumer that validated the
     * epoch would take the new log for a truncated one, and would skip to its end.
     */
    void forgetEpoch() {
        position = new Position(position.offset(), Optional.empty());
    }

    long stop() {
        return stop;
    }

    public boolean isFinished() {
        return position.offset() >= stop;
    }

    /** How many offsets lay ahead at the last fetch. */
    public OptionalLong lag() {
        return lag;
    }

    void setLag(long offsets) {
        lag = OptionalLong.of(Math.max(0, offsets));
    }

    /**
     * Whether the partition may have records that are not arriving, so that silence says nothing.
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

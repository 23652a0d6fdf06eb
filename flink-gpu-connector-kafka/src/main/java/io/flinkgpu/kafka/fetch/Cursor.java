package io.flinkgpu.kafka.fetch;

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

    public boolean isPaused() {
        return paused;
    }

    void setPaused(boolean paused) {
        this.paused = paused;
    }
}

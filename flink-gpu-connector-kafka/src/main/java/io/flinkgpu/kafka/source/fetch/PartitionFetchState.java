package io.flinkgpu.kafka.source.fetch;

import java.time.Duration;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import org.apache.kafka.common.Uuid;

/**
 * The state of one partition within the {@link DirectFetch}: its next request, its leader or
 * preferred replica, and its recent failures. It lasts until the partition is finished or given up.
 */
final class PartitionFetchState {
    /** How long fetches may fail before the consumer gets the partition. */
    private static final Duration MAX_FAILURE_TIME = Duration.ofSeconds(10);

    /** How long the leader serves a partition whose preferred replica has failed. */
    private static final Duration AVOID_FAILED_REPLICA = Duration.ofSeconds(30);

    final PartitionCursor cursor;

    /** Where the next request begins. It is ahead of the cursor by the records not yet walked. */
    PartitionCursor.Position next;

    /** The id of the topic that the cursor's position belongs to; zero while it is unknown. */
    Uuid topicId;

    Optional<Integer> leaderEpoch = Optional.empty();

    /** Whether a request in flight includes the partition. */
    boolean inFlight;

    /** Whether a broker has accepted the position under {@link #leaderEpoch}. */
    boolean positionAccepted;

    private OptionalInt replica = OptionalInt.empty();
    private boolean replicaFailed;
    private long replicaSince;
    private OptionalLong failingSince = OptionalLong.empty();
    private OptionalLong lastRefusal = OptionalLong.empty();

    PartitionFetchState(PartitionCursor cursor, Uuid topicId) {
        this.cursor = cursor;
        this.next = cursor.position();
        this.topicId = topicId;
        cursor.setStalled(true);
    }

    /**
     * Notes that the leader has named a replica in the client's rack, and has sent no records
     * itself.
     */
    void redirectTo(int broker) {
        replica = OptionalInt.of(broker);
        replicaFailed = false;
        replicaSince = System.nanoTime();
        cursor.setStalled(true);
    }

    /**
     * Forgets the preferred replica after a time, so that the leader is asked again. A consumer
     * does so too, since the replica may have fallen behind.
     */
    void expireReplica(Duration maxAge) {
        if (since(replicaSince).compareTo(replicaFailed ? AVOID_FAILED_REPLICA : maxAge) > 0) {
            replica = OptionalInt.empty();
        }
    }

    /** Returns the replica that the leader has named, unless a fetch from it has failed. */
    OptionalInt preferredReplica() {
        return replicaFailed ? OptionalInt.empty() : replica;
    }

    /** Returns whether the leader has named a replica other than this broker. */
    boolean isRedirectedFrom(int broker) {
        return replica.isPresent() && replica.getAsInt() != broker;
    }

    /** Notes that a broker has answered with the partition's records, or that there are none. */
    void succeeded() {
        failingSince = OptionalLong.empty();
        positionAccepted = true;
    }

    /** Notes that this broker did not serve the partition. */
    void failedAt(int broker) {
        long now = System.nanoTime();
        failingSince = OptionalLong.of(failingSince.orElse(now));
        cursor.setStalled(true);
        if (replica.equals(OptionalInt.of(broker))) {
            replicaFailed = true;
            replicaSince = now;
        }
    }

    /**
     * Delays the next request, after an immediate response without records. Asking again at once
     * would be a busy loop.
     */
    void backOff() {
        lastRefusal = OptionalLong.of(System.nanoTime());
    }

    boolean isBackingOff(Duration backoff) {
        return lastRefusal.isPresent() && since(lastRefusal.getAsLong()).compareTo(backoff) < 0;
    }

    boolean hasFailedTooLong() {
        return failingSince.isPresent()
                && since(failingSince.getAsLong()).compareTo(MAX_FAILURE_TIME) > 0;
    }

    static Duration since(long nanoTime) {
        return Duration.ofNanos(System.nanoTime() - nanoTime);
    }
}

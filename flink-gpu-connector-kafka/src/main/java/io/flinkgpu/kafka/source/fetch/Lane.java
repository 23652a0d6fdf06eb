package io.flinkgpu.kafka.source.fetch;

import java.time.Duration;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.OptionalLong;
import org.apache.kafka.common.Uuid;

/** What the {@link DirectFetch} knows of one partition, from taking it until giving it up. */
final class Lane {
    /** How long fetches may fail before the consumer gets the partition. */
    private static final Duration PATIENCE = Duration.ofSeconds(10);

    /** How long the leader serves a partition whose preferred replica has failed. */
    private static final Duration AVOID_FAILED_REPLICA = Duration.ofSeconds(30);

    final Cursor cursor;

    /** Where the next request begins: ahead of the cursor by what has not been walked. */
    Cursor.Position next;

    /** The id of the topic that the cursor's position belongs to; zero while it is unknown. */
    Uuid topicId;

    Optional<Integer> leaderEpoch = Optional.empty();

    /** Whether a request in flight has the partition. */
    boolean asked;

    /** Whether a broker has accepted the position under {@link #leaderEpoch}. */
    boolean positionAccepted;

    private OptionalInt replica = OptionalInt.empty();
    private boolean replicaFailed;
    private long replicaSince;
    private OptionalLong failingSince = OptionalLong.empty();
    private OptionalLong lastRefusal = OptionalLong.empty();

    Lane(Cursor cursor, Uuid topicId) {
        this.cursor = cursor;
        this.next = cursor.position();
        this.topicId = topicId;
        cursor.setStalled(true);
    }

    /** The leader has named a replica in the client's rack, and has sent no records itself. */
    void redirectTo(int broker) {
        replica = OptionalInt.of(broker);
        replicaFailed = false;
        replicaSince = System.nanoTime();
        cursor.setStalled(true);
    }

    /** As a consumer does, asks the leader again in time: the replica may have fallen behind. */
    void expireReplica(Duration maxAge) {
        if (since(replicaSince).compareTo(replicaFailed ? AVOID_FAILED_REPLICA : maxAge) > 0) {
            replica = OptionalInt.empty();
        }
    }

    /** The replica that the leader has named, unless a fetch from it has failed. */
    OptionalInt preferredReplica() {
        return replicaFailed ? OptionalInt.empty() : replica;
    }

    /** Whether the leader has named a replica other than this broker. */
    boolean isRedirectedFrom(int broker) {
        return replica.isPresent() && replica.getAsInt() != broker;
    }

    /** A broker has answered with the partition's records, or has said that there are none. */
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

    /** A broker has answered at once without records, and would do so as often as it is asked. */
    void backOff() {
        lastRefusal = OptionalLong.of(System.nanoTime());
    }

    boolean isBackingOff(Duration backoff) {
        return lastRefusal.isPresent() && since(lastRefusal.getAsLong()).compareTo(backoff) < 0;
    }

    boolean hasFailedTooLong() {
        return failingSince.isPresent() && since(failingSince.getAsLong()).compareTo(PATIENCE) > 0;
    }

    static Duration since(long nanoTime) {
        return Duration.ofNanos(System.nanoTime() - nanoTime);
    }
}

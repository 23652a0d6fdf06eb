package io.flinkgpu.kafka.source.fetch;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.formats.message.Slab;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.time.Duration;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Objects;
import java.util.Optional;
import java.util.OptionalInt;
import java.util.Properties;
import org.apache.flink.annotation.Internal;
import org.apache.kafka.clients.ClientResponse;
import org.apache.kafka.clients.Metadata;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.InvalidRecordException;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.errors.InvalidMetadataException;
import org.apache.kafka.common.message.FetchResponseData;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.requests.FetchRequest;
import org.apache.kafka.common.requests.FetchResponse;
import org.jspecify.annotations.Nullable;

/**
 * Fetches partitions from their brokers into pinned memory. It covers the ordinary case, and gives
 * a partition up at anything else. Where a fetch fails for what may be stale metadata, it refreshes
 * that first, since only the metadata tells a new leader from a new topic of the same name.
 *
 * <p>A broker has one request at a time. The next response is read by a second thread while the
 * last one's records are checked and walked, so a broker never has more than two here.
 */
@Internal
public final class DirectFetch implements AutoCloseable {
    /** Hears what becomes of the fetches. */
    public interface Listener {
        /** The fetch no longer has the partition, whose cursor is at the first unread record. */
        void gaveUp(Cursor cursor, String reason);

        default void responded(long latencyMillis, int throttleMillis) {}

        /** The device has decompressed {@code bytesOnDevice} of the bytes. */
        default void delivered(long records, long bytes, long bytesOnDevice) {}
    }

    private static final int MIN_RESPONSE_BYTES = 1 << 20;
    private static final short FIRST_VERSION_WITH_LAST_FETCHED_EPOCH = 12;
    private static final short LAST_VERSION_WITH_TOPIC_NAMES = 12;
    private static final long NO_REPLICA_EPOCH = -1;

    /** A broker that takes this much longer than {@code fetch.max.wait.ms} is stalled. */
    private static final Duration OVERDUE = Duration.ofMillis(500);

    /** What was asked of a broker, and when: each lane's offset, and the names of the topics. */
    private record Request(
            int broker, long sentAt, Map<Lane, Long> offsets, Map<Uuid, String> topics) {}

    private final ConsumerConfig config;
    private final IsolationLevel isolation;
    private final Duration retryBackoff;
    private final Duration replicaMaxAge;
    private final Duration longestAnswer;
    private final int batchBytes;
    private final Listener listener;
    private final SlabPool slabs;
    private final Brokers brokers;
    private final DeviceInflater inflater;
    private final RecordWalker walker;

    /** Those that last had records come last, since a broker fills a response in order. */
    private final Map<TopicPartition, Lane> lanes = new LinkedHashMap<>();

    private final Map<String, Request> inFlight = new HashMap<>();
    private final Deque<FetchedPart> arrived = new ArrayDeque<>();

    /**
     * @param properties those of a consumer
     * @param batchBytes about how much to ask of all brokers together
     */
    public DirectFetch(Properties properties, Engine engine, int batchBytes, Listener listener) {
        this.config = new ConsumerConfig(properties, false) {};
        this.isolation =
                IsolationLevel.valueOf(
                        config.getString(ConsumerConfig.ISOLATION_LEVEL_CONFIG)
                                .toUpperCase(Locale.ROOT));
        this.retryBackoff =
                Duration.ofMillis(config.getLong(ConsumerConfig.RETRY_BACKOFF_MS_CONFIG));
        this.replicaMaxAge =
                Duration.ofMillis(config.getLong(ConsumerConfig.METADATA_MAX_AGE_CONFIG));
        this.longestAnswer =
                OVERDUE.plusMillis(config.getInt(ConsumerConfig.FETCH_MAX_WAIT_MS_CONFIG));
        this.batchBytes = batchBytes;
        this.listener = listener;
        this.slabs = new SlabPool(engine);
        this.inflater = new DeviceInflater(engine.kernels(), batchBytes, DeviceInflater.MIN_BLOCKS);
        this.walker =
                new RecordWalker(config.getBoolean(ConsumerConfig.CHECK_CRCS_CONFIG), inflater);
        this.brokers = new Brokers(config, slabs);
    }

    /** Reads on from the cursor's position, until it is finished or given up. */
    public void take(Cursor cursor) {
        String topic = cursor.partition().topic();
        lanes.put(cursor.partition(), new Lane(cursor, brokers.idOf(topic)));
        brokers.watch(topic);
        brokers.refresh();
    }

    public boolean isEmpty() {
        return lanes.isEmpty();
    }

    /**
     * Waits up to the timeout for records, and gives them to the sink.
     *
     * <p>After a {@link VersionMismatchException} or a {@link LinkageError} the fetch must be
     * closed. Each cursor is then at the first record that the sink has not been given.
     *
     * @return the nanoseconds spent on the network
     */
    public long poll(Duration timeout, RecordSink sink) throws IOException, InterruptedException {
        long start = System.nanoTime();
        long left = Math.max(1, timeout.toMillis());
        brokers.drain(this::receive);
        while (arrived.isEmpty() && left > 0 && !Thread.currentThread().isInterrupted()) {
            askAll();
            brokers.read(left);
            brokers.drain(this::receive);
            left = timeout.minusNanos(System.nanoTime() - start).toMillis();
        }
        long waited = System.nanoTime() - start;
        if (!arrived.isEmpty()) {
            askAll();
            try (Resource stage = Stage.READ.enter()) {
                brokers.readDuring(() -> deliverAll(sink));
            }
        }

        return waited;
    }

    private void deliverAll(RecordSink sink) throws InterruptedException {
        try (inflater) {
            arrived.forEach(part -> inflater.expect(part.batches()));
            while (!arrived.isEmpty()) {
                FetchedPart part = arrived.remove();
                try (Slab slab = part.slab()) {
                    deliver(part, slab, sink);
                    inflater.discardRestOf(part.batches());
                }
            }
        }
    }

    private void askAll() {
        Map<Node, List<Lane>> byBroker = new HashMap<>();
        for (Lane lane : List.copyOf(lanes.values())) {
            if (wasTopicDeleted(lane)) {
                lane.cursor.forgetEpoch();
                giveUp(lane, "its topic was deleted");
            } else if (!lane.cursor.isPaused() && lane.next.offset() < lane.cursor.stop()) {
                brokerOf(lane)
                        .ifPresent(
                                broker ->
                                        byBroker.computeIfAbsent(broker, none -> new ArrayList<>())
                                                .add(lane));
            }
        }
        int share = Math.max(MIN_RESPONSE_BYTES, batchBytes / Math.max(1, byBroker.size()));
        byBroker.forEach((broker, its) -> ask(broker, its, share));
    }

    /** It may have been created again since, which gives it another id. */
    private boolean wasTopicDeleted(Lane lane) {
        Uuid current = brokers.idOf(lane.cursor.partition().topic());
        if (lane.topicId.equals(Uuid.ZERO_UUID)) {
            lane.topicId = current;
        }
        return !lane.topicId.equals(current) && brokers.hasMetadata();
    }

    private Optional<Node> brokerOf(Lane lane) {
        Metadata.LeaderAndEpoch leader = brokers.leaderOf(lane.cursor.partition());
        if (leader.leader.isEmpty()) {
            noteFailure(lane, Node.noNode().id(), "it has no leader");
            return Optional.empty();
        } else if (lane.leaderEpoch.isPresent() && !lane.leaderEpoch.equals(leader.epoch)) {
            giveUp(lane, "its leader has changed");
            return Optional.empty();
        }
        lane.leaderEpoch = leader.epoch;
        lane.expireReplica(replicaMaxAge);
        OptionalInt preferred = lane.preferredReplica();
        if (preferred.isEmpty()) {
            return leader.leader;
        }
        Optional<Node> replica = brokers.replica(lane.cursor.partition(), preferred.getAsInt());
        if (replica.isEmpty()) {
            brokers.refresh();
        }
        return replica.or(() -> leader.leader);
    }

    private void ask(Node broker, List<Lane> its, int maxBytes) {
        Request unanswered = inFlight.get(broker.idString());
        if (unanswered != null) {
            if (Lane.since(unanswered.sentAt()).compareTo(longestAnswer) > 0) {
                its.forEach(lane -> lane.cursor.setStalled(true));
            }
            return;
        } else if (brokers.isUnreachable(broker)) {
            its.forEach(lane -> noteSilence(lane, broker.id()));
        }
        if (!brokers.isReady(broker)) {
            its.forEach(lane -> lane.cursor.setStalled(true));
            return;
        }
        Request request =
                new Request(broker.id(), System.nanoTime(), new LinkedHashMap<>(), new HashMap<>());
        Map<TopicPartition, FetchRequest.PartitionData> partitions = new LinkedHashMap<>();
        for (Lane lane : its) {
            if (isCurrent(lane) && !lane.asked && !lane.isBackingOff(retryBackoff)) {
                TopicPartition partition = lane.cursor.partition();
                lane.asked = true;
                request.offsets().put(lane, lane.next.offset());
                request.topics().put(lane.topicId, partition.topic());
                partitions.put(
                        partition,
                        new FetchRequest.PartitionData(
                                lane.topicId,
                                lane.next.offset(),
                                FetchRequest.INVALID_LOG_START_OFFSET,
                                config.getInt(ConsumerConfig.MAX_PARTITION_FETCH_BYTES_CONFIG),
                                lane.leaderEpoch,
                                lane.next.epoch()));
            }
        }
        if (!partitions.isEmpty()) {
            inFlight.put(broker.idString(), request);
            brokers.send(broker, fetchRequest(request, partitions, maxBytes));
        }
    }

    private FetchRequest.Builder fetchRequest(
            Request request,
            Map<TopicPartition, FetchRequest.PartitionData> partitions,
            int maxBytes) {
        // A leader that is told the rack names the replica again, and sends no records.
        boolean leaderMustServe =
                request.offsets().keySet().stream()
                        .anyMatch(lane -> lane.isRedirectedFrom(request.broker()));
        return new FetchRequest.Builder(
                        FIRST_VERSION_WITH_LAST_FETCHED_EPOCH,
                        request.topics().containsKey(Uuid.ZERO_UUID)
                                ? LAST_VERSION_WITH_TOPIC_NAMES
                                : ApiKeys.FETCH.latestVersion(),
                        FetchRequest.CONSUMER_REPLICA_ID,
                        NO_REPLICA_EPOCH,
                        config.getInt(ConsumerConfig.FETCH_MAX_WAIT_MS_CONFIG),
                        config.getInt(ConsumerConfig.FETCH_MIN_BYTES_CONFIG),
                        partitions)
                .isolationLevel(isolation)
                .setMaxBytes(
                        Math.min(maxBytes, config.getInt(ConsumerConfig.FETCH_MAX_BYTES_CONFIG)))
                .rackId(leaderMustServe ? "" : config.getString(ConsumerConfig.CLIENT_RACK_CONFIG));
    }

    private void receive(ClientResponse response) {
        Request request = requireNonNull(inFlight.remove(response.destination()));
        request.offsets().keySet().forEach(lane -> lane.asked = false);
        if (response.versionMismatch() != null) {
            throw new VersionMismatchException(response.versionMismatch().getMessage());
        }
        if (!(response.responseBody() instanceof FetchResponse fetched)) {
            request.offsets().keySet().forEach(lane -> noteSilence(lane, request.broker()));
            return;
        }
        listener.responded(response.requestLatencyMs(), fetched.throttleTimeMs());
        Map<TopicPartition, FetchResponseData.PartitionData> parts =
                fetched.responseData(request.topics(), response.requestHeader().apiVersion());
        request.offsets()
                .forEach(
                        (lane, offset) -> {
                            FetchResponseData.PartitionData data =
                                    parts.get(lane.cursor.partition());
                            if (fetched.error() != Errors.NONE) {
                                refused(lane, request.broker(), fetched.error());
                            } else if (data == null) {
                                // A throttled response has no partitions.
                                lane.cursor.setStalled(true);
                            } else if (isCurrent(lane) && offset == lane.next.offset()) {
                                receive(lane, request.broker(), data);
                            }
                        });
    }

    private void receive(Lane lane, int broker, FetchResponseData.PartitionData data) {
        Errors error = Errors.forCode(data.errorCode());
        Optional<Integer> replica = FetchResponse.preferredReadReplica(data);
        if (error == Errors.OFFSET_OUT_OF_RANGE || FetchResponse.isDivergingEpoch(data)) {
            // Only a new leader truncates a log. This is how a broker that fetches by the names
            // of topics shows that one was created again.
            if (lane.positionAccepted) {
                lane.cursor.forgetEpoch();
            }
            giveUp(lane, "its offset is no longer in the broker's log");
        } else if (error != Errors.NONE) {
            refused(lane, broker, error);
        } else if (replica.isPresent()) {
            if (lane.isRedirectedFrom(broker) || replica.get() == broker) {
                lane.backOff();
                noteFailure(lane, broker, "its leader names a replica that does not serve it");
            }
            lane.redirectTo(replica.get());
            noteLag(lane.cursor, data);
        } else {
            accept(lane, data);
        }
    }

    private void refused(Lane lane, int broker, Errors error) {
        String reason = "broker " + broker + " answered " + error;
        if (error == Errors.UNSUPPORTED_VERSION) {
            throw new VersionMismatchException(reason);
        } else if (error.exception() instanceof InvalidMetadataException
                || error == Errors.FETCH_SESSION_TOPIC_ID_ERROR) {
            lane.backOff();
            noteFailure(lane, broker, reason);
        } else {
            giveUp(lane, reason);
        }
    }

    private void accept(Lane lane, FetchResponseData.PartitionData data) {
        FetchedPart part = FetchedPart.of(lane, data, slabs);
        ByteBuffer batches = part.batches();
        arrived.add(part);
        lane.succeeded();
        noteLag(lane.cursor, data);
        // Other partitions may have filled the response.
        lane.cursor.setStalled(!batches.hasRemaining() && lane.cursor.lag().orElse(0) > 0);
        if (batches.hasRemaining()) {
            lane.next = part.positionAfter().orElse(lane.next);
            lanes.put(lane.cursor.partition(), lanes.remove(lane.cursor.partition()));
        }
    }

    private void deliver(FetchedPart part, @Nullable Slab slab, RecordSink sink)
            throws InterruptedException {
        Lane lane = part.lane();
        Cursor cursor = lane.cursor;
        FetchResponseData.PartitionData data = part.data();
        if (!isCurrent(lane)) {
            return;
        } else if (cursor.isPaused() || part.offset() != cursor.position().offset()) {
            lane.next = cursor.position();
            return;
        }
        long records = walker.recordsFound();
        long bytes = walker.bytesFound();
        long onDevice = walker.bytesFoundOnDevice();
        try {
            walker.walk(
                    part.batches(),
                    slab,
                    new AbortedTransactions(data.abortedTransactions()),
                    cursor,
                    sink);
        } catch (InvalidRecordException e) {
            giveUp(lane, String.valueOf(e.getMessage()));
        }
        listener.delivered(
                walker.recordsFound() - records,
                walker.bytesFound() - bytes,
                walker.bytesFoundOnDevice() - onDevice);
        noteLag(cursor, data);
        if (cursor.isFinished()) {
            lanes.remove(cursor.partition());
        }
    }

    private void noteLag(Cursor cursor, FetchResponseData.PartitionData data) {
        long end =
                isolation == IsolationLevel.READ_COMMITTED
                        ? data.lastStableOffset()
                        : data.highWatermark();
        if (end >= 0) {
            cursor.setLag(end - cursor.position().offset());
        }
    }

    private boolean isCurrent(Lane lane) {
        return lanes.get(lane.cursor.partition()) == lane;
    }

    private void noteSilence(Lane lane, int broker) {
        noteFailure(lane, broker, "broker " + broker + " does not answer");
    }

    /** Something that may pass by itself. */
    private void noteFailure(Lane lane, int broker, String reason) {
        brokers.refresh();
        lane.failedAt(broker);
        if (lane.hasFailedTooLong()) {
            giveUp(lane, reason);
        }
    }

    private void giveUp(Lane lane, String reason) {
        if (lanes.remove(lane.cursor.partition(), lane)) {
            listener.gaveUp(lane.cursor, reason);
        }
    }

    @Override
    public void close() throws IOException {
        arrived.stream().map(FetchedPart::slab).filter(Objects::nonNull).forEach(Slab::close);
        arrived.clear();
        brokers.close();
    }
}

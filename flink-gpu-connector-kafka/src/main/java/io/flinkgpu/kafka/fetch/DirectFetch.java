package io.flinkgpu.kafka.fetch;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.kafka.format.Slab;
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
import java.util.OptionalLong;
import java.util.Properties;
import java.util.concurrent.TimeUnit;
import org.apache.flink.annotation.Internal;
import org.apache.kafka.clients.ClientResponse;
import org.apache.kafka.clients.Metadata;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.InvalidRecordException;
import org.apache.kafka.common.IsolationLevel;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.message.FetchResponseData;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.Errors;
import org.apache.kafka.common.record.MemoryRecords;
import org.apache.kafka.common.requests.FetchRequest;
import org.apache.kafka.common.requests.FetchResponse;
import org.jspecify.annotations.Nullable;

/**
 * Fetches partitions from their brokers into pinned memory. It covers the ordinary case, and gives
 * a partition up at anything else.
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

        default void delivered(long records, long bytes) {}
    }

    private static final Duration PATIENCE = Duration.ofSeconds(10);
    private static final int MIN_RESPONSE_BYTES = 1 << 20;
    private static final short LAST_VERSION_WITH_TOPIC_NAMES = 12;

    /** A partition while it is fetched here. */
    private static final class Lane {
        final Cursor cursor;

        /** Where the next request begins: ahead of the cursor by what has not been walked. */
        Cursor.Position next;

        Optional<Integer> leaderEpoch = Optional.empty();
        int replica = FetchResponse.INVALID_PREFERRED_REPLICA_ID;
        long replicaSince;
        OptionalLong failingSince = OptionalLong.empty();

        /** Whether a request in flight has it. */
        boolean asked;

        Lane(Cursor cursor) {
            this.cursor = cursor;
            this.next = cursor.position();
        }
    }

    /** What was asked of a broker: the offset of each lane, and the names of the topics. */
    private record Request(Map<Lane, Long> offsets, Map<Uuid, String> topics) {}

    /** A lane's part of a response, which waits for its walk. */
    private record Part(
            Lane lane, long offset, FetchResponseData.PartitionData data, @Nullable Slab slab) {}

    private final ConsumerConfig config;
    private final IsolationLevel isolation;
    private final int batchBytes;
    private final Listener listener;
    private final SlabPool slabs;
    private final Brokers brokers;
    private final RecordWalker walker;

    /** Those that last had records come last, since a broker fills a response in order. */
    private final Map<TopicPartition, Lane> lanes = new LinkedHashMap<>();

    private final Map<String, Request> inFlight = new HashMap<>();
    private final Deque<Part> arrived = new ArrayDeque<>();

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
        this.batchBytes = batchBytes;
        this.listener = listener;
        this.slabs = new SlabPool(engine);
        this.brokers = new Brokers(config, slabs);
        this.walker = new RecordWalker(config.getBoolean(ConsumerConfig.CHECK_CRCS_CONFIG));
    }

    /** Reads on from the cursor's position, until it is finished or given up. */
    public void take(Cursor cursor) {
        lanes.put(cursor.partition(), new Lane(cursor));
        brokers.watch(cursor.partition().topic());
        brokers.refresh();
    }

    public boolean isEmpty() {
        return lanes.isEmpty();
    }

    /**
     * Waits up to the timeout for records, and gives them to the sink.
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
        while (!arrived.isEmpty()) {
            Part part = arrived.remove();
            try (Slab slab = part.slab()) {
                deliver(part, slab, sink);
            }
        }
    }

    private void askAll() {
        Map<Node, List<Lane>> byBroker = new HashMap<>();
        for (Lane lane : List.copyOf(lanes.values())) {
            if (!lane.cursor.isPaused() && lane.next.offset() < lane.cursor.stop()) {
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

    private Optional<Node> brokerOf(Lane lane) {
        Metadata.LeaderAndEpoch leader = brokers.leaderOf(lane.cursor.partition());
        if (leader.leader.isEmpty()) {
            noteFailure(lane, "it has no leader");
            return Optional.empty();
        } else if (lane.leaderEpoch.isPresent() && !lane.leaderEpoch.equals(leader.epoch)) {
            giveUp(lane, "its leader has changed");
            return Optional.empty();
        }
        lane.leaderEpoch = leader.epoch;
        // As a consumer does, ask the leader again: the replica may have fallen behind.
        if (TimeUnit.NANOSECONDS.toMillis(System.nanoTime() - lane.replicaSince)
                > config.getLong(ConsumerConfig.METADATA_MAX_AGE_CONFIG)) {
            lane.replica = FetchResponse.INVALID_PREFERRED_REPLICA_ID;
        }
        return lane.replica == FetchResponse.INVALID_PREFERRED_REPLICA_ID
                ? leader.leader
                : brokers.replica(lane.cursor.partition(), lane.replica).or(() -> leader.leader);
    }

    private void ask(Node broker, List<Lane> its, int maxBytes) {
        if (inFlight.containsKey(broker.idString())) {
            return;
        } else if (brokers.isUnreachable(broker)) {
            its.forEach(lane -> noteFailure(lane, "broker " + broker.id() + " does not answer"));
        }
        if (!brokers.isReady(broker)) {
            return;
        }
        Request request = new Request(new LinkedHashMap<>(), new HashMap<>());
        Map<TopicPartition, FetchRequest.PartitionData> partitions = new LinkedHashMap<>();
        for (Lane lane : its) {
            if (isCurrent(lane) && !lane.asked) {
                TopicPartition partition = lane.cursor.partition();
                Uuid topic = brokers.idOf(partition.topic());
                lane.asked = true;
                request.offsets().put(lane, lane.next.offset());
                request.topics().put(topic, partition.topic());
                partitions.put(
                        partition,
                        new FetchRequest.PartitionData(
                                topic,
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
        return FetchRequest.Builder.forConsumer(
                        request.topics().containsKey(Uuid.ZERO_UUID)
                                ? LAST_VERSION_WITH_TOPIC_NAMES
                                : ApiKeys.FETCH.latestVersion(),
                        config.getInt(ConsumerConfig.FETCH_MAX_WAIT_MS_CONFIG),
                        config.getInt(ConsumerConfig.FETCH_MIN_BYTES_CONFIG),
                        partitions)
                .isolationLevel(isolation)
                .setMaxBytes(
                        Math.min(maxBytes, config.getInt(ConsumerConfig.FETCH_MAX_BYTES_CONFIG)))
                .rackId(config.getString(ConsumerConfig.CLIENT_RACK_CONFIG));
    }

    private void receive(ClientResponse response) {
        Request request = requireNonNull(inFlight.remove(response.destination()));
        request.offsets().keySet().forEach(lane -> lane.asked = false);
        if (!(response.responseBody() instanceof FetchResponse fetched)) {
            String reason =
                    response.versionMismatch() != null
                            ? response.versionMismatch().getMessage()
                            : "broker " + response.destination() + " does not answer";
            request.offsets().keySet().forEach(lane -> noteFailure(lane, String.valueOf(reason)));
            return;
        }
        listener.responded(response.requestLatencyMs(), fetched.throttleTimeMs());
        // A throttled response has no partitions.
        Map<TopicPartition, FetchResponseData.PartitionData> parts =
                fetched.responseData(request.topics(), response.requestHeader().apiVersion());
        request.offsets()
                .forEach(
                        (lane, offset) -> {
                            lane.failingSince = OptionalLong.empty();
                            FetchResponseData.PartitionData data =
                                    parts.get(lane.cursor.partition());
                            if (fetched.error() != Errors.NONE) {
                                giveUp(lane, "its broker answered " + fetched.error());
                            } else if (data != null
                                    && isCurrent(lane)
                                    && offset == lane.next.offset()) {
                                accept(lane, data);
                            }
                        });
    }

    private void accept(Lane lane, FetchResponseData.PartitionData data) {
        ByteBuffer batches = batchesOf(data);
        arrived.add(new Part(lane, lane.next.offset(), data, slabs.retainSlabOf(batches)));
        noteLag(lane.cursor, data);
        FetchResponse.preferredReadReplica(data)
                .ifPresent(
                        replica -> {
                            lane.replica = replica;
                            lane.replicaSince = System.nanoTime();
                        });
        if (batches.hasRemaining()) {
            lane.next = positionAfter(batches, lane.next);
            lanes.put(lane.cursor.partition(), lanes.remove(lane.cursor.partition()));
        }
    }

    private static ByteBuffer batchesOf(FetchResponseData.PartitionData data) {
        return ((MemoryRecords) FetchResponse.recordsOrFail(data)).buffer().slice();
    }

    /** Only a guess, since nothing has been checked yet. */
    private static Cursor.Position positionAfter(ByteBuffer batches, Cursor.Position start) {
        try {
            RecordBatchHeader last = null;
            for (RecordBatchHeader batch = RecordBatchHeader.at(batches, 0);
                    batch != null;
                    batch = batch.next()) {
                last = batch;
            }
            return last == null ? start : last.positionAfter();
        } catch (InvalidRecordException seenAgainByTheWalk) {
            return start;
        }
    }

    private void deliver(Part part, @Nullable Slab slab, RecordSink sink)
            throws InterruptedException {
        Lane lane = part.lane();
        Cursor cursor = lane.cursor;
        FetchResponseData.PartitionData data = part.data();
        if (!isCurrent(lane)) {
            return;
        } else if (cursor.isPaused() || part.offset() != cursor.position().offset()) {
            lane.next = cursor.position();
            return;
        } else if (data.errorCode() != Errors.NONE.code()) {
            giveUp(lane, "its broker answered " + Errors.forCode(data.errorCode()));
            return;
        } else if (FetchResponse.isDivergingEpoch(data)) {
            giveUp(lane, "its log was truncated");
            return;
        }
        long records = walker.recordsFound();
        long bytes = walker.bytesFound();
        try {
            walker.walk(
                    batchesOf(data),
                    slab,
                    new AbortedTransactions(data.abortedTransactions()),
                    cursor,
                    sink);
        } catch (InvalidRecordException e) {
            giveUp(lane, String.valueOf(e.getMessage()));
        }
        listener.delivered(walker.recordsFound() - records, walker.bytesFound() - bytes);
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

    /** Something that may pass by itself. */
    private void noteFailure(Lane lane, String reason) {
        brokers.refresh();
        lane.replica = FetchResponse.INVALID_PREFERRED_REPLICA_ID;
        long now = System.nanoTime();
        lane.failingSince = OptionalLong.of(lane.failingSince.orElse(now));
        if (now - lane.failingSince.getAsLong() > PATIENCE.toNanos()) {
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
        arrived.stream().map(Part::slab).filter(Objects::nonNull).forEach(Slab::close);
        arrived.clear();
        brokers.close();
    }
}

package io.flinkgpu.kafka.source.fetch;

import java.io.IOException;
import java.util.ArrayList;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.function.Consumer;
import org.apache.flink.util.IOUtils;
import org.apache.flink.util.concurrent.ExecutorThreadFactory;
import org.apache.flink.util.function.ThrowingRunnable;
import org.apache.kafka.clients.ApiVersions;
import org.apache.kafka.clients.ClientResponse;
import org.apache.kafka.clients.ClientUtils;
import org.apache.kafka.clients.CommonClientConfigs;
import org.apache.kafka.clients.Metadata;
import org.apache.kafka.clients.MetadataRecoveryStrategy;
import org.apache.kafka.clients.NetworkClient;
import org.apache.kafka.clients.consumer.ConsumerConfig;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.Uuid;
import org.apache.kafka.common.errors.UnsupportedVersionException;
import org.apache.kafka.common.internals.ClusterResourceListeners;
import org.apache.kafka.common.memory.MemoryPool;
import org.apache.kafka.common.metrics.Metrics;
import org.apache.kafka.common.network.NetworkReceive;
import org.apache.kafka.common.network.Selector;
import org.apache.kafka.common.requests.FetchRequest;
import org.apache.kafka.common.requests.MetadataRequest;
import org.apache.kafka.common.utils.LogContext;
import org.apache.kafka.common.utils.Time;
import org.jspecify.annotations.Nullable;

/**
 * Connections to a cluster, made as a consumer with the same properties makes them. TLS, SASL,
 * re-authentication, throttling and metadata are all Kafka's own code.
 */
final class Brokers implements AutoCloseable {
    /** A fetch, and a request for metadata behind it. */
    private static final int MAX_IN_FLIGHT = 2;

    private static final long HELPER_WAIT_MILLIS = 1000;

    private final Metrics metrics = new Metrics();
    private final Topics topics;
    private final Selector selector;
    private final NetworkClient client;
    private final List<ClientResponse> responses = new ArrayList<>();
    private final List<NetworkReceive> receives = new ArrayList<>();
    private final ExecutorService helper =
            Executors.newSingleThreadExecutor(new ExecutorThreadFactory("Kafka socket reader"));

    /** The metadata of the topics that are read. */
    private static final class Topics extends Metadata {
        private final Set<String> names = new HashSet<>();
        private volatile @Nullable UnsupportedVersionException versionMismatch;

        Topics(ConsumerConfig config, LogContext log) {
            super(
                    config.getLong(ConsumerConfig.RETRY_BACKOFF_MS_CONFIG),
                    config.getLong(ConsumerConfig.RETRY_BACKOFF_MAX_MS_CONFIG),
                    config.getLong(ConsumerConfig.METADATA_MAX_AGE_CONFIG),
                    log,
                    new ClusterResourceListeners());
        }

        @Override
        protected MetadataRequest.Builder newMetadataRequestBuilder() {
            return new MetadataRequest.Builder(List.copyOf(names), false);
        }

        @Override
        public synchronized void fatalError(KafkaException error) {
            super.fatalError(error);
            if (error instanceof UnsupportedVersionException mismatch) {
                versionMismatch = mismatch;
            }
        }
    }

    Brokers(ConsumerConfig config, MemoryPool memory) {
        String clientId = config.getString(ConsumerConfig.CLIENT_ID_CONFIG);
        LogContext log = new LogContext("[Direct fetch clientId=" + clientId + "] ");
        topics = new Topics(config, log);
        topics.bootstrap(ClientUtils.parseAndValidateAddresses(config));
        selector =
                new Selector(
                        NetworkReceive.UNLIMITED,
                        config.getLong(ConsumerConfig.CONNECTIONS_MAX_IDLE_MS_CONFIG),
                        Selector.NO_FAILED_AUTHENTICATION_DELAY,
                        metrics,
                        Time.SYSTEM,
                        "direct-fetch",
                        Map.of(),
                        false,
                        false,
                        ClientUtils.createChannelBuilder(config, Time.SYSTEM, log),
                        memory,
                        log);
        try {
            client = newClient(config, clientId, log);
        } catch (LinkageError | RuntimeException e) {
            IOUtils.closeAllQuietly(selector, metrics);
            throw e;
        }
    }

    private NetworkClient newClient(ConsumerConfig config, String clientId, LogContext log) {
        return new NetworkClient(
                selector,
                topics,
                clientId,
                MAX_IN_FLIGHT,
                config.getLong(ConsumerConfig.RECONNECT_BACKOFF_MS_CONFIG),
                config.getLong(ConsumerConfig.RECONNECT_BACKOFF_MAX_MS_CONFIG),
                config.getInt(ConsumerConfig.SEND_BUFFER_CONFIG),
                config.getInt(ConsumerConfig.RECEIVE_BUFFER_CONFIG),
                config.getInt(ConsumerConfig.REQUEST_TIMEOUT_MS_CONFIG),
                config.getLong(ConsumerConfig.SOCKET_CONNECTION_SETUP_TIMEOUT_MS_CONFIG),
                config.getLong(ConsumerConfig.SOCKET_CONNECTION_SETUP_TIMEOUT_MAX_MS_CONFIG),
                Time.SYSTEM,
                true,
                new ApiVersions(),
                log,
                config.getLong(CommonClientConfigs.METADATA_RECOVERY_REBOOTSTRAP_TRIGGER_MS_CONFIG),
                MetadataRecoveryStrategy.forName(
                        config.getString(CommonClientConfigs.METADATA_RECOVERY_STRATEGY_CONFIG)));
    }

    /** Keeps the metadata of a topic from now on. */
    void watch(String topic) {
        if (topics.names.add(topic)) {
            topics.requestUpdateForNewTopics();
        }
    }

    void refresh() {
        topics.requestUpdate(false);
    }

    Metadata.LeaderAndEpoch leaderOf(TopicPartition partition) {
        return topics.currentLeader(partition);
    }

    Optional<Node> replica(TopicPartition partition, int id) {
        return topics.fetch().nodeIfOnline(partition, id);
    }

    /** False until the first answer, and again while it goes back to the bootstrap servers. */
    boolean hasMetadata() {
        return !topics.fetch().isBootstrapConfigured();
    }

    /** The zero id where a broker gives none. */
    Uuid idOf(String topic) {
        return topics.topicIds().getOrDefault(topic, Uuid.ZERO_UUID);
    }

    /** Whether a request can be sent now, and not while throttled. Connects if it must. */
    boolean isReady(Node node) {
        return client.ready(node, Time.SYSTEM.milliseconds());
    }

    boolean isUnreachable(Node node) {
        return client.connectionFailed(node);
    }

    /** The request goes out during the next {@link #read}. */
    void send(Node node, FetchRequest.Builder request) {
        long now = Time.SYSTEM.milliseconds();
        client.send(client.newClientRequest(node.idString(), request, now, true), now);
    }

    /** Does network work, and keeps the responses for {@link #drain}. */
    void read(long timeoutMillis) {
        try {
            responses.addAll(client.poll(timeoutMillis, Time.SYSTEM.milliseconds()));
        } finally {
            receives.addAll(selector.completedReceives());
        }
    }

    /** Has another thread {@link #read} during some work, which must not use this object. */
    void readDuring(ThrowingRunnable<InterruptedException> work) throws InterruptedException {
        AtomicBoolean done = new AtomicBoolean();
        CompletableFuture<Void> reading =
                CompletableFuture.runAsync(
                        () -> {
                            while (!done.get() && client.hasInFlightRequests()) {
                                read(HELPER_WAIT_MILLIS);
                            }
                        },
                        helper);
        try {
            work.run();
        } finally {
            done.set(true);
            client.wakeup();
            reading.join();
        }
    }

    /** A response's memory goes back to the pool once the handler has seen it. */
    void drain(Consumer<ClientResponse> handler) throws IOException {
        try {
            responses.forEach(handler);
            UnsupportedVersionException mismatch = topics.versionMismatch;
            if (mismatch != null) {
                throw new VersionMismatchException(mismatch.getMessage());
            }
        } finally {
            releaseResponses();
        }
    }

    private void releaseResponses() throws IOException {
        responses.clear();
        for (NetworkReceive receive : receives) {
            receive.close();
        }
        receives.clear();
    }

    @Override
    public void close() throws IOException {
        helper.shutdown();
        try (metrics;
                client) {
            releaseResponses();
        }
    }
}

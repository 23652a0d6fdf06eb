package io.flinkgpu.kafka;

import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.testing.EmbeddedKafka;
import io.flinkgpu.testing.process.KafkaCluster;
import java.io.Closeable;
import java.io.DataInputStream;
import java.io.IOException;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.function.BiConsumer;
import java.util.function.IntUnaryOperator;
import org.apache.flink.util.IOUtils;
import org.apache.kafka.common.Node;
import org.apache.kafka.common.message.FetchResponseData;
import org.apache.kafka.common.protocol.ApiKeys;
import org.apache.kafka.common.protocol.ByteBufferAccessor;
import org.apache.kafka.common.requests.AbstractRequest;
import org.apache.kafka.common.requests.AbstractResponse;
import org.apache.kafka.common.requests.ApiVersionsResponse;
import org.apache.kafka.common.requests.FetchMetadata;
import org.apache.kafka.common.requests.FetchRequest;
import org.apache.kafka.common.requests.FetchResponse;
import org.apache.kafka.common.requests.FindCoordinatorResponse;
import org.apache.kafka.common.requests.MetadataResponse;
import org.apache.kafka.common.requests.RequestHeader;
import org.apache.kafka.common.requests.RequestUtils;
import org.apache.kafka.common.requests.ResponseHeader;

/**
 * A proxy on the loopback interface that rewrites a broker's responses, to give answers that the
 * broker itself never would. The metadata that it returns names the proxy as the broker.
 */
final class BrokerProxy implements AutoCloseable {
    /**
     * Changes a response in place. While it waits, the connection is silent, and an {@link
     * InterruptedException} closes it.
     */
    interface Rewrite {
        void apply(AbstractRequest request, AbstractResponse response) throws InterruptedException;
    }

    private static final InetAddress LOOPBACK = InetAddress.getLoopbackAddress();

    private final int brokerPort;
    private final ServerSocket server = new ServerSocket(0, 50, LOOPBACK);
    private final ExecutorService threads = Executors.newCachedThreadPool();
    private final List<Closeable> sockets = new CopyOnWriteArrayList<>();
    private final List<Rewrite> rewrites = new CopyOnWriteArrayList<>();

    /** Maps a broker's real port to the port that the metadata gives to clients. */
    private volatile IntUnaryOperator advertisedPort = any -> server.getLocalPort();

    /** Starts a proxy in front of the shared broker. */
    BrokerProxy() throws IOException {
        this(Integer.parseInt(EmbeddedKafka.shared().bootstrapServers().replaceFirst(".*:", "")));
    }

    private BrokerProxy(int brokerPort) throws IOException {
        this.brokerPort = brokerPort;
        threads.execute(this::acceptAll);
    }

    /**
     * Starts a proxy for each broker, whose metadata names the other proxies. The scope closes
     * them.
     */
    static List<BrokerProxy> inFrontOf(KafkaCluster cluster, Scope scope) throws Exception {
        Map<Integer, BrokerProxy> byPort = new HashMap<>();
        for (Node broker : cluster.admin().describeCluster().nodes().get()) {
            byPort.put(broker.port(), scope.own(new BrokerProxy(broker.port())));
        }
        for (BrokerProxy proxy :
                byPort.values()) { // A coordinator that is not yet known has no port.
            proxy.advertisedPort = port -> port < 0 ? port : byPort.get(port).server.getLocalPort();
        }
        return List.copyOf(byPort.values());
    }

    String address() {
        return LOOPBACK.getHostAddress() + ":" + server.getLocalPort();
    }

    /** Makes this proxy's metadata name the given proxy as the broker. */
    void advertise(BrokerProxy proxy) {
        advertisedPort = any -> proxy.server.getLocalPort();
    }

    void rewrite(Rewrite rewrite) {
        rewrites.add(rewrite);
    }

    /** Imitates an older broker, which supports a request only up to the given version. */
    void limitVersion(ApiKeys api, int latest) {
        rewrite(
                (request, response) -> {
                    if (response instanceof ApiVersionsResponse versions) {
                        versions.apiVersion(api.id).setMaxVersion((short) latest);
                    }
                });
    }

    /**
     * Rewrites each partition of each response to the direct fetch, known by its lack of a fetch
     * session.
     */
    void rewriteDirectFetches(BiConsumer<FetchRequest, FetchResponseData.PartitionData> rewrite) {
        rewrite(
                (request, response) -> {
                    if (request instanceof FetchRequest fetch
                            && fetch.metadata().equals(FetchMetadata.LEGACY)) {
                        ((FetchResponse) response)
                                .data().responses().stream()
                                        .flatMap(topic -> topic.partitions().stream())
                                        .forEach(partition -> rewrite.accept(fetch, partition));
                    }
                });
    }

    private void acceptAll() {
        try {
            while (true) {
                Socket client = server.accept();
                sockets.add(client);
                threads.execute(() -> serve(client));
            }
        } catch (IOException closed) {
            // The test is over.
        }
    }

    /** Serves one connection's requests one at a time, as a broker does. */
    private void serve(Socket client) {
        try (client;
                Socket broker = new Socket(LOOPBACK, brokerPort)) {
            sockets.add(broker);
            while (true) {
                ByteBuffer frame = read(client);
                write(broker, frame);
                RequestHeader header = RequestHeader.parse(frame);
                AbstractRequest request =
                        AbstractRequest.parseRequest(
                                        header.apiKey(),
                                        header.apiVersion(),
                                        new ByteBufferAccessor(frame))
                                .request;
                AbstractResponse response = AbstractResponse.parseResponse(read(broker), header);
                if (response instanceof MetadataResponse metadata) {
                    metadata.data()
                            .brokers()
                            .forEach(node -> node.setPort(advertisedPort.applyAsInt(node.port())));
                } else if (response instanceof FindCoordinatorResponse found) {
                    found.data()
                            .coordinators()
                            .forEach(node -> node.setPort(advertisedPort.applyAsInt(node.port())));
                }
                for (Rewrite rewrite : rewrites) {
                    rewrite.apply(request, response);
                }
                ResponseHeader answer = header.toResponseHeader();
                write(
                        client,
                        RequestUtils.serialize(
                                answer.data(),
                                answer.headerVersion(),
                                response.data(),
                                header.apiVersion()));
            }
        } catch (IOException | InterruptedException closed) {
            // The client has gone, or the test is over.
        }
    }

    private static ByteBuffer read(Socket socket) throws IOException {
        DataInputStream in = new DataInputStream(socket.getInputStream());
        byte[] frame = new byte[in.readInt()];
        in.readFully(frame);
        return ByteBuffer.wrap(frame);
    }

    private static void write(Socket socket, ByteBuffer frame) throws IOException {
        ByteBuffer sized = ByteBuffer.allocate(Integer.BYTES + frame.remaining());
        socket.getOutputStream()
                .write(sized.putInt(frame.remaining()).put(frame.duplicate()).array());
    }

    @Override
    public void close() {
        IOUtils.closeQuietly(server);
        threads.shutdownNow();
        IOUtils.closeAllQuietly(sockets);
    }
}

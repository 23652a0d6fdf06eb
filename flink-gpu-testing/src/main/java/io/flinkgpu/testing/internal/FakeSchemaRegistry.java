package io.flinkgpu.testing.internal;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CopyOnWriteArrayList;
import java.util.concurrent.atomic.AtomicInteger;
import org.apache.flink.annotation.Internal;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/**
 * A fake Confluent schema registry on loopback. It serves the two requests that Flink's client
 * makes: to register a schema, and to fetch one by its id.
 */
@Internal
public final class FakeSchemaRegistry implements AutoCloseable {
    private static final ObjectMapper JSON = new ObjectMapper();

    private final HttpServer server;
    private final List<String> schemas = new CopyOnWriteArrayList<>();
    private final Set<String> subjects = ConcurrentHashMap.newKeySet();
    private final AtomicInteger requests = new AtomicInteger();
    private volatile boolean broken;
    private volatile int replicated = Integer.MAX_VALUE;

    public FakeSchemaRegistry() throws IOException {
        server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), 0), 0);
        server.createContext("/", this::answer);
        server.start();
    }

    public String url() {
        return "http://127.0.0.1:" + server.getAddress().getPort();
    }

    /** Registers a schema unless it is known, and returns its id. */
    public synchronized int register(String schema) {
        if (!schemas.contains(schema)) {
            schemas.add(schema);
        }
        return schemas.indexOf(schema) + 1;
    }

    /** Returns the subjects under which clients have registered schemas. */
    public Set<String> subjects() {
        return Set.copyOf(subjects);
    }

    public int requests() {
        return requests.get();
    }

    /** Makes every later request fail with status 500. */
    public void breakDown() {
        broken = true;
    }

    /**
     * Hides the schemas that are registered from now on, like a lagging replica, until {@link
     * #catchUp}.
     */
    public void fallBehind() {
        replicated = schemas.size();
    }

    public void catchUp() {
        replicated = Integer.MAX_VALUE;
    }

    private void answer(HttpExchange exchange) throws IOException {
        requests.incrementAndGet();
        List<String> path = List.of(exchange.getRequestURI().getPath().split("/"));
        if (broken) {
            reply(exchange, 500, Map.of("error_code", 50001, "message", "Out of order"));
        } else if (!Set.of("schemas", "subjects").contains(path.get(1))) {
            reply(exchange, 404, Map.of("error_code", 404, "message", "HTTP 404 Not Found"));
        } else if (exchange.getRequestMethod().equals("POST")) {
            subjects.add(path.get(2));
            reply(
                    exchange,
                    200,
                    Map.of(
                            "id",
                            register(
                                    JSON.readTree(exchange.getRequestBody())
                                            .get("schema")
                                            .asText())));
        } else {
            int id = Integer.parseInt(path.get(3));
            if (id >= 1 && id <= Math.min(replicated, schemas.size())) {
                reply(exchange, 200, Map.of("schema", schemas.get(id - 1)));
            } else {
                reply(exchange, 404, Map.of("error_code", 40403, "message", "Schema not found"));
            }
        }
    }

    private static void reply(HttpExchange exchange, int status, Map<String, ?> content)
            throws IOException {
        try (exchange) {
            byte[] body = JSON.writeValueAsBytes(content);
            exchange.sendResponseHeaders(status, body.length);
            exchange.getResponseBody().write(body);
        }
    }

    @Override
    public void close() {
        server.stop(0);
    }
}

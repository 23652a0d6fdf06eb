package io.flinkgpu.e2e.cluster;

import java.io.IOException;
import java.net.URI;
import java.net.http.HttpClient;
import java.net.http.HttpRequest;
import java.net.http.HttpResponse;
import java.time.Duration;
import java.util.Map;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.JsonNode;
import org.apache.flink.shaded.jackson2.com.fasterxml.jackson.databind.ObjectMapper;

/** A client of a JobManager's REST API on loopback. */
final class FlinkRestClient {
    private static final ObjectMapper JSON = new ObjectMapper();
    private static final HttpClient HTTP =
            HttpClient.newBuilder().version(HttpClient.Version.HTTP_1_1).build();

    private final int port;

    FlinkRestClient(int port) {
        this.port = port;
    }

    /**
     * Sends a request and returns the response's body, or throws an {@link IOException} with that
     * body on an error status.
     */
    static String send(int port, String method, String path, String body)
            throws IOException, InterruptedException {
        HttpResponse<String> response =
                HTTP.send(
                        HttpRequest.newBuilder(URI.create("http://127.0.0.1:" + port + path))
                                .timeout(Duration.ofMinutes(3))
                                .method(method, HttpRequest.BodyPublishers.ofString(body))
                                .build(),
                        HttpResponse.BodyHandlers.ofString());
        if (response.statusCode() >= 300) {
            throw new IOException(path + ": " + response.body());
        }
        return response.body();
    }

    JsonNode get(String path) throws IOException, InterruptedException {
        return JSON.readTree(send(port, "GET", path, ""));
    }

    JsonNode send(String method, String path, Map<String, ?> body)
            throws IOException, InterruptedException {
        return JSON.readTree(send(port, method, path, JSON.writeValueAsString(body)));
    }

    static Stream<JsonNode> each(JsonNode array) {
        return IntStream.range(0, array.size()).mapToObj(array::get);
    }
}

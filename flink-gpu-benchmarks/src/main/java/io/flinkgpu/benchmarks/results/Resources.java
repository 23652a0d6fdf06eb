package io.flinkgpu.benchmarks.results;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;

/** Reads the SQL scripts and style sheets that are resources of this package. */
final class Resources {
    private Resources() {}

    /**
     * Returns a resource's text with line feeds, even if the sources were checked out with CRLF.
     */
    static String read(String name) throws IOException {
        try (InputStream in = requireNonNull(Resources.class.getResourceAsStream(name), name)) {
            return new String(in.readAllBytes(), UTF_8).replace("\r\n", "\n");
        }
    }
}

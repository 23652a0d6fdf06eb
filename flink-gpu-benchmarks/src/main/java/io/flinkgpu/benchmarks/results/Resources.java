package io.flinkgpu.benchmarks.results;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.io.InputStream;

/** The text files of this package. */
final class Resources {
    private Resources() {}

    /** With each line end as a line feed, however the sources were checked out. */
    static String read(String name) throws IOException {
        try (InputStream in = requireNonNull(Resources.class.getResourceAsStream(name), name)) {
            return new String(in.readAllBytes(), UTF_8).replace("\r\n", "\n");
        }
    }
}

package io.flinkgpu.kafka.source.fetch;

import org.jspecify.annotations.Nullable;

/** A broker lacks a version of the protocol that the direct fetch needs. Retrying cannot help. */
final class VersionMismatchException extends RuntimeException {
    private static final long serialVersionUID = 1L;

    VersionMismatchException(@Nullable String message) {
        super(message);
    }
}

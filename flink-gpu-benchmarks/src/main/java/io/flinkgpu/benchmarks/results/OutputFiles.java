package io.flinkgpu.benchmarks.results;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/**
 * Checks that a file can be written before anything is written, and says in plain words why not.
 */
final class OutputFiles {
    private OutputFiles() {}

    /** Checks that the file can be written, and creates its missing folders. */
    static void prepare(Path file) throws IOException {
        if (Files.isDirectory(file)) {
            throw new IOException(file + " is a folder, and not a file.");
        }
        if (Files.exists(file)) {
            checkWritable(file, file);
            return;
        }
        Path folder = folderOf(file);
        Path existing = folder;
        while (!Files.exists(existing)) {
            existing = folderOf(existing);
        }
        if (!Files.isDirectory(existing)) {
            throw new IOException(
                    file + " cannot be written, because " + existing + " is not a folder.");
        }
        checkWritable(file, existing);
        try {
            if (!folder.equals(existing)) {
                Files.createDirectories(folder);
            }
        } catch (IOException e) {
            throw new IOException(
                    file + " cannot be written, because its folder cannot be created.", e);
        }
    }

    static Path folderOf(Path file) {
        return requireNonNull(file.toAbsolutePath().getParent());
    }

    /** Throws unless {@code place} is writable, which is the file itself or a folder above it. */
    static void checkWritable(Path file, Path place) throws IOException {
        if (!Files.isWritable(place)) {
            throw new IOException(
                    "%s cannot be written, because %s is read-only."
                            .formatted(file, place.equals(file) ? "it" : place));
        }
    }
}

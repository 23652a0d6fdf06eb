package io.flinkgpu.benchmarks.results;

import static java.util.Objects.requireNonNull;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;

/** Finds out in plain words why a file cannot be written, before anything is. */
final class OutputFiles {
    private OutputFiles() {}

    /** Creates the missing folders of a file that can be written. */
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
            throw new IOException(file + " cannot be written, for " + existing + " is no folder.");
        }
        checkWritable(file, existing);
        try {
            if (!folder.equals(existing)) {
                Files.createDirectories(folder);
            }
        } catch (IOException e) {
            throw new IOException(file + " cannot be written, for its folder cannot be made.", e);
        }
    }

    static Path folderOf(Path file) {
        return requireNonNull(file.toAbsolutePath().getParent());
    }

    /** The {@code place} is the file itself, or a folder above it. */
    static void checkWritable(Path file, Path place) throws IOException {
        if (!Files.isWritable(place)) {
            throw new IOException(
                    "%s cannot be written, for %s is read-only."
                            .formatted(file, place.equals(file) ? "it" : place));
        }
    }
}

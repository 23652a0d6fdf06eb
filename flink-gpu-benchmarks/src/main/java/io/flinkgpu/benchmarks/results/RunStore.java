package io.flinkgpu.benchmarks.results;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.util.IOUtils;

/**
 * Stores benchmark runs in a SQLite file.
 *
 * <p>Whoever opens a store closes it. A store is not thread-safe, but several stores and processes
 * may have the same file open. A file that is rejected, such as another program's, is left
 * unchanged.
 */
@Internal
public final class RunStore implements AutoCloseable {
    private final Database database;

    private RunStore(Database database) {
        this.database = database;
    }

    /**
     * Creates the file and its folders if they are missing, and migrates a file of an earlier
     * version. The caller closes the store.
     */
    public static RunStore open(Path file) throws IOException {
        OutputFiles.prepare(file);
        if (Files.exists(file)) {
            // SQLite creates its journal in the file's folder. Without this check, a read-only
            // folder would fail only after the first run.
            OutputFiles.checkWritable(file, OutputFiles.folderOf(file.toRealPath()));
        }
        Database database = new Database(file, true);
        try {
            if (database.read(() -> Schema.versionOf(database)) < Schema.VERSION) {
                // The update reads the version again, since another process may have migrated the
                // file meanwhile.
                database.write(() -> Schema.update(database));
            }
            return new RunStore(database);
        } catch (IOException | RuntimeException e) {
            IOUtils.closeQuietly(database);
            throw e;
        }
    }

    /**
     * Returns the runs of an existing file, which may be read-only and is not changed. A file of an
     * earlier version is migrated in a temporary copy.
     */
    static List<Run> read(Path file) throws IOException {
        if (Files.isDirectory(file)) {
            throw new IOException(file + " is a folder, and not a file.");
        }
        if (Files.notExists(file)) {
            throw new IOException(
                    "There is no database " + file + ": run a benchmark, or give --database.");
        }
        try (Database database = new Database(file, false)) {
            long version = database.read(() -> Schema.versionOf(database));
            if (version == Schema.EMPTY) {
                return List.of();
            }
            return version == Schema.VERSION
                    ? new RunStore(database).runs()
                    : readMigratedCopy(database);
        }
    }

    private static List<Run> readMigratedCopy(Database database) throws IOException {
        Path copy = Files.createTempFile("flink-gpu-bench", ".db");
        try {
            database.copyTo(copy);
            try (RunStore store = open(copy)) {
                return store.runs();
            }
        } finally {
            Files.delete(copy);
        }
    }

    /** Stores the run in one transaction. Its times are truncated to milliseconds. */
    public void add(Run run) throws IOException {
        database.write(() -> new RunWriter(database).insert(run));
    }

    /** Returns all runs, in the order in which they were added. */
    public List<Run> runs() throws IOException {
        return database.read(
                () ->
                        Schema.versionOf(database) == Schema.EMPTY
                                ? List.of()
                                : new RunReader(database).all());
    }

    @Override
    public void close() throws IOException {
        database.close();
    }
}

package io.flinkgpu.e2e;

import static java.nio.charset.StandardCharsets.ISO_8859_1;
import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.testing.internal.RunningJob;
import java.io.DataInputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.runtime.checkpoint.Checkpoints;
import org.apache.flink.runtime.checkpoint.metadata.CheckpointMetadata;

/**
 * Reads and writes the committed savepoints, which every later release must restore on either
 * engine. For a new version of a format, run their tests with {@code
 * -Dflinkgpu.test.write-savepoint=vN}, which writes those that are missing. Never change an old
 * savepoint or its job.
 */
public final class Savepoints {
    private static final Path FOLDER = Path.of("e2e-tests/src/test/savepoints");
    private static final String METADATA = "_metadata";

    private static final String WRITE = "flinkgpu.test.write-savepoint";

    private Savepoints() {}

    public static boolean isWriting() {
        return System.getProperty(WRITE) != null;
    }

    /**
     * Returns the names of a job's savepoints to restore: all that are stored, or only the one that
     * is being written.
     */
    public static List<String> names(String prefix) throws IOException {
        String created = System.getProperty(WRITE);
        return created != null ? List.of(prefix + created) : stored(prefix);
    }

    public static List<String> stored(String prefix) throws IOException {
        try (Stream<Path> folders = Files.list(FOLDER)) {
            List<String> names =
                    folders.map(folder -> folder.getFileName().toString())
                            .filter(name -> name.matches(Pattern.quote(prefix) + "v\\d+"))
                            .sorted()
                            .toList();
            assertThat(names).as("the savepoints %sv*", prefix).isNotEmpty();
            return names;
        }
    }

    public static Path path(String name) {
        return FOLDER.resolve(name).toAbsolutePath();
    }

    /**
     * Stops a job and stores its savepoint. The job must have no checkpoint folder, so that the
     * savepoint is one file.
     */
    public static void save(RunningJob job, Path scratch, Path target) throws Exception {
        copy(job.stopWithSavepoint(scratch, SavepointFormatType.CANONICAL), scratch, target);
    }

    /** Stores a savepoint or a checkpoint whose state is all inline in its metadata file. */
    public static void copy(String written, Path scratch, Path target) throws IOException {
        Path metadata = Path.of(new org.apache.flink.core.fs.Path(written).getPath(), METADATA);
        assertThat(Files.readString(metadata, ISO_8859_1).contains(scratch.toString()))
                .as("the savepoint names a path")
                .isFalse();
        Files.copy(metadata, Files.createDirectory(target).resolve(METADATA));
    }

    public static Configuration restoring(Path savepoint) {
        return new Configuration()
                .set(StateRecoveryOptions.SAVEPOINT_PATH, savepoint.toUri().toString());
    }

    public static CheckpointMetadata read(Path savepoint) throws IOException {
        try (DataInputStream in =
                new DataInputStream(Files.newInputStream(savepoint.resolve(METADATA)))) {
            return Checkpoints.loadCheckpointMetadata(
                    in, Savepoints.class.getClassLoader(), savepoint.toString());
        }
    }
}

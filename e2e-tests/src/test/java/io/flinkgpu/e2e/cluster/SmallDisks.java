package io.flinkgpu.e2e.cluster;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.List;
import java.util.stream.Collectors;

/**
 * Small file systems that a test can fill. Each is a tmpfs in a private mount namespace, so only
 * processes that start with {@link #launcher} see them, and Linux removes them when the last such
 * process ends. The namespace's first process ends with this object or with the test's JVM.
 */
final class SmallDisks implements AutoCloseable {
    /** How Linux describes ENOSPC. */
    static final String NO_SPACE = "No space left on device";

    private static final String MOUNT_AND_WAIT =
            """
            for folder; do mount -t tmpfs -o size=512m tmpfs "$folder" || exit; done
            echo mounted
            read -r line
            """;

    private final Process holder;
    private final boolean inUserNamespace;

    private SmallDisks(Process holder, boolean inUserNamespace) {
        this.holder = holder;
        this.inUserNamespace = inUserNamespace;
    }

    /**
     * Mounts a disk on each folder.
     *
     * @throws IOException if the machine allows that neither to this user nor in a user namespace
     */
    static SmallDisks mount(List<Path> folders) throws IOException {
        List<String> errors = new ArrayList<>();
        for (boolean inUserNamespace : List.of(false, true)) {
            List<String> command = new ArrayList<>(List.of("env", "unshare", "--mount"));
            if (inUserNamespace) {
                command.add("--map-root-user");
            }
            command.addAll(List.of("sh", "-c", MOUNT_AND_WAIT, "sh"));
            folders.forEach(folder -> command.add(folder.toString()));
            Process holder = new ProcessBuilder(command).redirectErrorStream(true).start();
            try (BufferedReader output = holder.inputReader(UTF_8)) {
                String first = output.readLine();
                if ("mounted".equals(first)) {
                    return new SmallDisks(holder, inUserNamespace);
                }
                holder.getOutputStream().close();
                errors.add(first + output.lines().collect(Collectors.joining(" ")));
            }
        }
        throw new IOException(
                "This machine cannot mount a small disk to fill: "
                        + errors
                        + ". That needs unshare and nsenter, and either root's right to mount or"
                        + " user namespaces. To run the other faults, set"
                        + " -Dflinkgpu.test.full-disks=false.");
    }

    /** Returns the start of a command whose process sees the disks. */
    List<String> launcher() {
        List<String> command =
                new ArrayList<>(List.of("nsenter", "--target=" + holder.pid(), "--mount"));
        if (inUserNamespace) {
            command.addAll(List.of("--user", "--preserve-credentials"));
        }
        return command;
    }

    /** Returns the path by which the test's JVM reaches a file on the disks. */
    Path fromOutside(Path file) {
        return Path.of("/proc/" + holder.pid() + "/root" + file);
    }

    /** Takes all of a disk's free space. Call it again to take what others have freed since. */
    void fill(Path disk) {
        byte[] block = new byte[1 << 20];
        try (OutputStream out =
                Files.newOutputStream(
                        filler(disk), StandardOpenOption.CREATE, StandardOpenOption.APPEND)) {
            while (true) {
                out.write(block);
            }
        } catch (IOException full) {
            assertThat(full).hasMessageContaining(NO_SPACE);
        }
    }

    /** Gives back the space that {@link #fill} took. */
    void free(Path disk) throws IOException {
        Files.delete(filler(disk));
    }

    private Path filler(Path disk) {
        return fromOutside(disk.resolve("filler"));
    }

    @Override
    public void close() {
        holder.destroyForcibly().onExit().join();
    }
}

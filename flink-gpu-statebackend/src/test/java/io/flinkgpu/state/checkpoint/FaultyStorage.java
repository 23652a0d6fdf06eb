package io.flinkgpu.state.checkpoint;

import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;
import org.apache.flink.core.fs.FileStatus;
import org.apache.flink.core.fs.Path;
import org.apache.flink.runtime.state.CheckpointStateOutputStream;
import org.apache.flink.runtime.state.CheckpointStreamFactory;
import org.apache.flink.runtime.state.CheckpointedStateScope;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.runtime.state.filesystem.FsCheckpointStreamFactory;

/** Flink's own checkpoint storage in a folder, whose streams call a hook that may fail or block. */
public final class FaultyStorage {
    /** Called before each write to a stream, and before the stream is finished. */
    public interface Hook {
        void run() throws IOException;
    }

    public volatile Hook hook = () -> {};

    private final Path root;
    private final int inlineBytes;

    /** Files of up to {@code inlineBytes} stay in their handles, as in a checkpoint's metadata. */
    public FaultyStorage(Path root, int inlineBytes) {
        this.root = root;
        this.inlineBytes = inlineBytes;
    }

    public FaultyStorage(java.nio.file.Path folder, int inlineBytes) {
        this(new Path(folder.toUri()), inlineBytes);
    }

    CheckpointStreamFactory of(long checkpoint) throws IOException {
        CheckpointStreamFactory real =
                new FsCheckpointStreamFactory(
                        root.getFileSystem(),
                        root.suffix("/chk-" + checkpoint),
                        root.suffix("/shared"),
                        inlineBytes,
                        4096);
        return new CheckpointStreamFactory() {
            @Override
            public boolean canFastDuplicate(StreamStateHandle handle, CheckpointedStateScope scope)
                    throws IOException {
                return real.canFastDuplicate(handle, scope);
            }

            @Override
            public List<StreamStateHandle> duplicate(
                    List<StreamStateHandle> handles, CheckpointedStateScope scope)
                    throws IOException {
                return real.duplicate(handles, scope);
            }

            @Override
            public CheckpointStateOutputStream createCheckpointStateOutputStream(
                    CheckpointedStateScope scope) throws IOException {
                return new HookedStream(real.createCheckpointStateOutputStream(scope));
            }

            @Override
            public String toString() {
                return real.toString();
            }
        };
    }

    /** Returns the names of all files, which are unique. */
    public Set<String> files() throws IOException {
        return paths().stream().map(Path::getName).collect(Collectors.toSet());
    }

    void deleteAllBut(Set<String> names) throws IOException {
        for (Path file : paths()) {
            if (!names.contains(file.getName())) {
                file.getFileSystem().delete(file, false);
            }
        }
    }

    private List<Path> paths() throws IOException {
        List<Path> files = new ArrayList<>();
        Deque<Path> folders = new ArrayDeque<>();
        if (root.getFileSystem().exists(root)) {
            folders.add(root);
        }
        while (!folders.isEmpty()) {
            for (FileStatus each : root.getFileSystem().listStatus(folders.remove())) {
                (each.isDir() ? folders : files).add(each.getPath());
            }
        }
        return files;
    }

    private final class HookedStream extends CheckpointStateOutputStream {
        private final CheckpointStateOutputStream real;

        HookedStream(CheckpointStateOutputStream real) {
            this.real = real;
        }

        @Override
        public void write(int value) throws IOException {
            real.write(value);
        }

        @Override
        public void write(byte[] bytes, int from, int length) throws IOException {
            hook.run();
            real.write(bytes, from, length);
        }

        @Override
        public StreamStateHandle closeAndGetHandle() throws IOException {
            hook.run();
            return real.closeAndGetHandle();
        }

        @Override
        public long getPos() throws IOException {
            return real.getPos();
        }

        @Override
        public void flush() throws IOException {
            real.flush();
        }

        @Override
        public void sync() throws IOException {
            real.sync();
        }

        @Override
        public void close() throws IOException {
            real.close();
        }
    }
}

package io.flinkgpu.state.checkpoint;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.state.Subtask;
import java.io.IOException;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;
import java.util.Objects;
import java.util.Optional;
import java.util.Set;
import java.util.concurrent.ExecutionException;
import java.util.concurrent.RunnableFuture;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.core.execution.RecoveryClaimMode;
import org.apache.flink.core.execution.SavepointFormatType;
import org.apache.flink.core.fs.CloseableRegistry;
import org.apache.flink.runtime.checkpoint.CheckpointOptions;
import org.apache.flink.runtime.checkpoint.CheckpointType;
import org.apache.flink.runtime.checkpoint.SavepointType;
import org.apache.flink.runtime.checkpoint.SnapshotType;
import org.apache.flink.runtime.state.CheckpointStorageLocationReference;
import org.apache.flink.runtime.state.IncrementalRemoteKeyedStateHandle;
import org.apache.flink.runtime.state.KeyGroupsStateHandle;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.SharedStateRegistry;
import org.apache.flink.runtime.state.SharedStateRegistryImpl;
import org.apache.flink.runtime.state.SnapshotResult;
import org.apache.flink.runtime.state.StateUtil;
import org.apache.flink.runtime.state.StreamStateHandle;
import org.apache.flink.streaming.api.operators.StreamOperatorStateHandler;
import org.apache.flink.util.InstantiationUtil;
import org.apache.flink.util.concurrent.FutureUtils;
import org.apache.flink.util.function.ThrowingRunnable;

/**
 * Takes the checkpoints of some subtasks one step at a time, so that a test chooses the order of
 * uploads, acknowledgements and notifications. It treats handles as Flink's {@code
 * CheckpointCoordinator} does, and Flink's own {@link SharedStateRegistry} deletes the shared
 * files.
 *
 * @param <T> what the test remembers about each checkpoint
 */
public final class SteppedCoordinator<T> {
    /** A checkpoint, from its barrier on. */
    public final class Checkpoint {
        public final long id;
        public final T content;

        /** The handles that were acknowledged. */
        public final List<KeyedStateHandle> handles = new ArrayList<>();

        public final List<KeyedStateHandle> localHandles = new ArrayList<>();

        private Checkpoint(long id, T content) {
            this.id = id;
            this.content = content;
        }
    }

    /** One subtask's part of a checkpoint, until it is acknowledged or discarded. */
    public final class Upload {
        private final Checkpoint checkpoint;
        private final RunnableFuture<SnapshotResult<KeyedStateHandle>> future;

        private Upload(
                Checkpoint checkpoint, RunnableFuture<SnapshotResult<KeyedStateHandle>> future) {
            this.checkpoint = checkpoint;
            this.future = future;
        }

        public RunnableFuture<SnapshotResult<KeyedStateHandle>> future() {
            return future;
        }
    }

    public final List<Upload> uploads = new ArrayList<>();
    public final List<Checkpoint> pending = new ArrayList<>();

    /** The notifications that were sent to a subtask, and have not arrived. */
    public final List<ThrowingRunnable<Exception>> notifications = new ArrayList<>();

    public final Deque<Checkpoint> retained = new ArrayDeque<>();

    /** Why uploads have failed. */
    public final List<Throwable> failures = new ArrayList<>();

    private final FaultyStorage storage;
    private final int retain;
    private SharedStateRegistry registry = new SharedStateRegistryImpl();
    private List<? extends Subtask<?>> subtasks = List.of();
    private long lastId;

    /** What the job was restored from without a claim, until a checkpoint has completed. */
    private Checkpoint unclaimed;

    public SteppedCoordinator(FaultyStorage storage, int retain) {
        this.storage = storage;
        this.retain = retain;
    }

    public void attach(List<? extends Subtask<?>> running) {
        subtasks = running;
    }

    private static TableKeyedBackend backendOf(Subtask<?> subtask) {
        return (TableKeyedBackend) subtask.keyed.backend();
    }

    /** Runs the synchronous phase of a checkpoint in all subtasks. */
    public Checkpoint trigger(T content) throws Exception {
        Checkpoint checkpoint = new Checkpoint(++lastId, content);
        pending.add(checkpoint);
        CheckpointType type =
                unclaimed == null ? CheckpointType.CHECKPOINT : CheckpointType.FULL_CHECKPOINT;
        snapshot(type).forEach(future -> uploads.add(new Upload(checkpoint, future)));
        return checkpoint;
    }

    private List<RunnableFuture<SnapshotResult<KeyedStateHandle>>> snapshot(SnapshotType type)
            throws Exception {
        CheckpointOptions options =
                CheckpointOptions.alignedNoTimeout(
                        type, CheckpointStorageLocationReference.getDefault());
        List<RunnableFuture<SnapshotResult<KeyedStateHandle>>> futures = new ArrayList<>();
        for (Subtask<?> subtask : subtasks) {
            subtask.state.snapshot();
            futures.add(
                    type instanceof SavepointType savepoint
                                    && savepoint.getFormatType() == SavepointFormatType.CANONICAL
                            ? StreamOperatorStateHandler.prepareCanonicalSavepoint(
                                            backendOf(subtask), new CloseableRegistry())
                                    .snapshot(lastId, 0, storage.of(lastId), options)
                            : backendOf(subtask).snapshot(lastId, 0, storage.of(lastId), options));
        }
        return futures;
    }

    /** Takes a savepoint, and lets the job go on between its two phases. */
    public Checkpoint savepoint(
            SavepointFormatType format, T content, ThrowingRunnable<Exception> meanwhile)
            throws Exception {
        Checkpoint savepoint = new Checkpoint(++lastId, content);
        List<RunnableFuture<SnapshotResult<KeyedStateHandle>>> futures =
                snapshot(SavepointType.savepoint(format));
        meanwhile.run();
        for (RunnableFuture<SnapshotResult<KeyedStateHandle>> future : futures) {
            savepoint.handles.add(
                    FutureUtils.runIfNotDoneAndGet(future).getJobManagerOwnedSnapshot());
        }
        return savepoint;
    }

    /** Runs an upload or, if it has run, reports its outcome. */
    public void advance(Upload upload) throws Exception {
        if (!upload.future.isDone()) {
            upload.future.run();
            return;
        }
        uploads.remove(upload);
        try {
            acknowledge(upload.checkpoint, upload.future.get());
        } catch (ExecutionException e) {
            failures.add(e.getCause());
            abort(upload.checkpoint);
        }
    }

    private void acknowledge(Checkpoint checkpoint, SnapshotResult<KeyedStateHandle> result)
            throws Exception {
        KeyedStateHandle handle = InstantiationUtil.clone(result.getJobManagerOwnedSnapshot());
        Optional.ofNullable(result.getTaskLocalSnapshot()).ifPresent(checkpoint.localHandles::add);
        if (!pending.contains(checkpoint)) {
            try {
                handle.registerSharedStates(registry, checkpoint.id);
            } catch (IllegalStateException e) {
                // A checkpoint that is no longer pending may refer to files that are gone.
                assertThat(e).hasMessageContaining("unknown state");
            }
            handle.discardState();
            return;
        }
        handle.registerSharedStates(registry, checkpoint.id);
        checkpoint.handles.add(handle);
        if (checkpoint.handles.size() == subtasks.size()) {
            complete(checkpoint);
        }
    }

    private void complete(Checkpoint checkpoint) throws Exception {
        pending.remove(checkpoint);
        for (Checkpoint earlier :
                pending.stream().filter(each -> each.id < checkpoint.id).toList()) {
            abort(earlier);
        }
        retained.add(checkpoint);
        if (retained.size() > retain) {
            discard(retained.remove());
        }
        registry.unregisterUnusedState(retained.element().id);
        if (unclaimed != null) {
            // The job must need nothing of it any more, so its owner may delete it.
            deleteWhole(unclaimed);
            unclaimed = null;
        }
        subtasks.forEach(
                subtask ->
                        notifications.add(
                                () -> backendOf(subtask).notifyCheckpointComplete(checkpoint.id)));
    }

    private void discard(Checkpoint checkpoint) throws Exception {
        StateUtil.bestEffortDiscardAllStateObjects(checkpoint.handles);
        StateUtil.bestEffortDiscardAllStateObjects(checkpoint.localHandles);
    }

    /** Deletes a savepoint or a checkpoint with its shared files, as a user would. */
    public void deleteWhole(Checkpoint checkpoint) throws Exception {
        StateUtil.bestEffortDiscardAllStateObjects(filesOf(checkpoint).toList());
    }

    /** Aborts a checkpoint. Its uploads go on until they are cancelled or the subtasks are told. */
    public void abort(Checkpoint checkpoint) throws Exception {
        if (!pending.remove(checkpoint)) {
            return;
        }
        discard(checkpoint);
        subtasks.forEach(
                subtask ->
                        notifications.add(
                                () -> backendOf(subtask).notifyCheckpointAborted(checkpoint.id)));
    }

    /** Cancels an upload on its TaskManager, whether or not it has run. */
    public void cancel(Upload upload) throws Exception {
        uploads.remove(upload);
        StateUtil.discardStateFuture(upload.future);
        abort(upload.checkpoint);
    }

    /** Ends all that is in progress, as a failure of the job does. */
    public void stop() throws Exception {
        while (!uploads.isEmpty()) {
            cancel(uploads.get(0));
        }
        notifications.clear();
    }

    /** Runs all uploads to their end, and delivers all notifications. */
    public void settle() throws Exception {
        while (!uploads.isEmpty() || !notifications.isEmpty()) {
            if (notifications.isEmpty()) {
                advance(uploads.get(0));
            } else {
                notifications.remove(0).run();
            }
        }
    }

    /** Takes a checkpoint from its barrier to its confirmation. */
    public Checkpoint checkpoint(T content) throws Exception {
        Checkpoint checkpoint = trigger(content);
        settle();
        assertThat(retained).as("failures: %s", failures).contains(checkpoint);
        return checkpoint;
    }

    /** Returns the checkpoint that the job restores after a failure, or null if there is none. */
    public Checkpoint latest() {
        return retained.isEmpty() ? unclaimed : retained.getLast();
    }

    /** Becomes the coordinator of a new job that starts from this, and deletes all else. */
    public void startFrom(Checkpoint start, RecoveryClaimMode mode) throws Exception {
        stop();
        storage.deleteAllBut(namesOf(Stream.of(start)));
        retained.clear();
        registry = new SharedStateRegistryImpl();
        start.localHandles.clear();
        unclaimed = mode == RecoveryClaimMode.NO_CLAIM ? start : null;
        if (unclaimed == null) {
            registry.registerAll(start.handles, start.id);
            retained.add(start);
        }
    }

    private Stream<StreamStateHandle> filesOf(Checkpoint checkpoint) {
        return checkpoint.handles.stream()
                .flatMap(
                        handle ->
                                handle instanceof IncrementalRemoteKeyedStateHandle remote
                                        ? remote.streamSubHandles()
                                        : Stream.of(
                                                ((KeyGroupsStateHandle) handle)
                                                        .getDelegateStateHandle()));
    }

    private Set<String> namesOf(Stream<Checkpoint> checkpoints) {
        return checkpoints
                .flatMap(this::filesOf)
                .flatMap(file -> file.maybeGetPath().stream())
                .map(org.apache.flink.core.fs.Path::getName)
                .collect(Collectors.toSet());
    }

    /** Asserts that no file of a retained checkpoint has been deleted. */
    public void assertNothingIsMissing() throws IOException {
        assertThat(storage.files()).containsAll(namesOf(retained.stream()));
    }

    /**
     * Asserts that storage holds exactly the files that the retained checkpoints' manifests name.
     */
    public void assertNothingIsLeftOver() throws Exception {
        for (Checkpoint checkpoint : retained) {
            for (KeyedStateHandle handle : checkpoint.handles) {
                CheckpointHandles.Content content = CheckpointHandles.open(handle).orElseThrow();
                assertThat(
                                new CheckpointFileReader(content, new CloseableRegistry())
                                        .readManifest().tables().stream()
                                                .flatMap(table -> table.chunks().stream())
                                                .flatMap(
                                                        chunk ->
                                                                Stream.of(
                                                                        chunk.rows(),
                                                                        chunk.removed()))
                                                .filter(Objects::nonNull)
                                                .map(Extent::file)
                                                .distinct())
                        .containsExactlyInAnyOrderElementsOf(content.files().keySet());
            }
        }
        assertThat(storage.files()).isEqualTo(namesOf(retained.stream()));
    }
}

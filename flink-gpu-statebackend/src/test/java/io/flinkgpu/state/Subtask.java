package io.flinkgpu.state;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.runtime.TaskRuntime;
import io.flinkgpu.state.checkpoint.CheckpointSettings;
import io.flinkgpu.state.checkpoint.TableKeyedBackend;
import io.flinkgpu.state.table.ChunkedState;
import io.flinkgpu.state.tier.StateContext;
import io.flinkgpu.testing.TestEngine;
import io.flinkgpu.testing.internal.LocalKeyedState;
import java.io.IOException;
import java.nio.file.Path;
import java.util.List;
import java.util.concurrent.CompletableFuture;
import org.apache.flink.api.common.typeutils.base.IntSerializer;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.configuration.MemorySize;
import org.apache.flink.metrics.groups.UnregisteredMetricsGroup;
import org.apache.flink.runtime.metrics.TimerGauge;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyedStateHandle;
import org.apache.flink.runtime.state.LocalRecoveryConfig;
import org.apache.flink.util.function.FunctionWithException;

/** A table state on a real keyed backend. The thread that opens it acts as the task's thread. */
public final class Subtask<S extends ChunkedState> implements AutoCloseable {
    public static final int KEY_GROUPS = 16;
    public static final KeyGroupRange ALL_GROUPS = KeyGroupRange.of(0, KEY_GROUPS - 1);

    public enum Backend {
        HEAP,
        ROCKSDB,
        GPU
    }

    /**
     * The options, folder and kind of backend with which subtasks are opened.
     *
     * @param settings used by the GPU state backend
     */
    public record Site(
            Configuration config, Path folder, Backend kind, CheckpointSettings settings) {
        public static Site of(
                Path folder, Backend kind, String device, String host, String bounceBuffer) {
            return new Site(
                    new Configuration()
                            .set(GpuOptions.STATE_DEVICE_SIZE, MemorySize.parse(device))
                            .set(GpuOptions.STATE_HOST_SIZE, MemorySize.parse(host))
                            .set(
                                    GpuOptions.STATE_BOUNCE_BUFFER_SIZE,
                                    MemorySize.parse(bounceBuffer)),
                    folder,
                    kind,
                    CheckpointSettings.of(
                            new Configuration(),
                            new Configuration(),
                            LocalRecoveryConfig.BACKUP_AND_RECOVERY_DISABLED));
        }

        /** Returns a site with room for all of a test's state on the device. */
        public static Site roomy(Path folder, Backend kind) {
            return of(folder, kind, "64m", "64m", "1m");
        }

        public Site with(CheckpointSettings other) {
            return new Site(config, folder, kind, other);
        }

        public LocalKeyedState backend(KeyGroupRange groups, List<KeyedStateHandle> restored)
                throws Exception {
            return switch (kind) {
                case HEAP -> LocalKeyedState.onHeap(KEY_GROUPS, groups, restored);
                case ROCKSDB -> rocksDb(groups, restored);
                case GPU ->
                        new LocalKeyedState(
                                new TableKeyedBackend(
                                        new TableKeyedBackend.Owner(
                                                IntSerializer.INSTANCE,
                                                KEY_GROUPS,
                                                groups,
                                                folder,
                                                new TimerGauge()),
                                        settings,
                                        handles -> rocksDb(groups, List.copyOf(handles)).backend(),
                                        LocalKeyedState.shareOf(groups, restored)));
            };
        }

        private LocalKeyedState rocksDb(KeyGroupRange groups, List<KeyedStateHandle> restored)
                throws IOException {
            return LocalKeyedState.onRocksDb(
                    KEY_GROUPS,
                    groups,
                    restored,
                    folder,
                    PieceOptions.withDefaults(config),
                    new PieceOptions(null));
        }

        public <S extends ChunkedState> Subtask<S> open(
                FunctionWithException<StateContext, S, Exception> opener) throws Exception {
            return open(opener, ALL_GROUPS, List.of());
        }

        public <S extends ChunkedState> Subtask<S> open(
                FunctionWithException<StateContext, S, Exception> opener,
                KeyGroupRange groups,
                List<KeyedStateHandle> restored)
                throws Exception {
            return open(opener, backend(groups, restored));
        }

        /** Opens a state on this backend, and takes ownership of the backend. */
        public <S extends ChunkedState> Subtask<S> open(
                FunctionWithException<StateContext, S, Exception> opener, LocalKeyedState keyed)
                throws Exception {
            try {
                TaskRuntime runtime =
                        new TaskRuntime(TestEngine.get(), BatchLimits.of(config), config);
                S state =
                        opener.apply(
                                new StateContext(
                                        runtime,
                                        keyed.backend(),
                                        KEY_GROUPS,
                                        new UnregisteredMetricsGroup(),
                                        folder,
                                        true));
                if (keyed.backend() instanceof TableKeyedBackend backend) {
                    backend.finishRestore("test");
                }
                return new Subtask<>(keyed, state);
            } catch (Exception e) {
                keyed.close();
                throw e;
            }
        }
    }

    public final LocalKeyedState keyed;
    public final S state;

    private Subtask(LocalKeyedState keyed, S state) {
        this.keyed = keyed;
        this.state = state;
    }

    public KeyGroupRange groups() {
        return keyed.backend().getKeyGroupRange();
    }

    public KeyedStateHandle checkpoint() throws Exception {
        state.snapshot();
        return keyed.checkpoint();
    }

    /** Empties the device, as another task would that has run out of memory. */
    public void spillFromAnotherThread() {
        CompletableFuture.runAsync(
                        () -> state.tiers().spill(Long.MAX_VALUE), work -> new Thread(work).start())
                .join();
    }

    @Override
    public void close() {
        state.close();
        keyed.close();
    }
}

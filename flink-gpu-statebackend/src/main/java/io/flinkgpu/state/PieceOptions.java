package io.flinkgpu.state;

import java.util.Collection;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.state.rocksdb.RocksDBConfigurableOptions;
import org.apache.flink.state.rocksdb.RocksDBNativeMetricOptions;
import org.apache.flink.state.rocksdb.RocksDBOptions;
import org.apache.flink.state.rocksdb.RocksDBOptionsFactory;
import org.jspecify.annotations.Nullable;
import org.rocksdb.ColumnFamilyOptions;
import org.rocksdb.CompactionStyle;
import org.rocksdb.CompressionType;
import org.rocksdb.DBOptions;
import org.rocksdb.Env;
import org.rocksdb.Priority;
import org.rocksdb.ReadOptions;
import org.rocksdb.WriteOptions;

/**
 * Tunes RocksDB for the pieces of table state, which are large, already compressed, and written
 * once. A compaction would only copy them, so compactions are made rare. The user's options, and
 * then the user's options factory, override these defaults.
 */
@Internal
public final class PieceOptions implements RocksDBOptionsFactory {
    private static final long serialVersionUID = 1L;

    /**
     * The number of sorted runs that triggers a compaction. Bloom filters keep reads cheap despite
     * so many.
     */
    private static final int SORTED_RUNS = 24;

    private static final int TRANSFER_THREADS = 16;

    private final @Nullable RocksDBOptionsFactory userFactory;

    public PieceOptions(@Nullable RocksDBOptionsFactory userFactory) {
        this.userFactory = userFactory;
    }

    public static Configuration withDefaults(Configuration config) {
        Configuration tuned = new Configuration(config);
        setIfAbsent(tuned, CheckpointingOptions.INCREMENTAL_CHECKPOINTS, true);
        setIfAbsent(tuned, RocksDBOptions.CHECKPOINT_TRANSFER_THREAD_NUM, TRANSFER_THREADS);
        setIfAbsent(tuned, RocksDBConfigurableOptions.COMPACTION_STYLE, CompactionStyle.UNIVERSAL);
        setIfAbsent(
                tuned,
                RocksDBConfigurableOptions.COMPRESSION_PER_LEVEL,
                List.of(CompressionType.NO_COMPRESSION));
        setIfAbsent(tuned, RocksDBConfigurableOptions.USE_BLOOM_FILTER, true);
        return tuned;
    }

    private static <T> void setIfAbsent(Configuration config, ConfigOption<T> option, T value) {
        config.set(option, config.getOptional(option).orElse(value));
    }

    @Override
    public DBOptions createDBOptions(DBOptions options, Collection<AutoCloseable> handles) {
        // All RocksDB instances of a process share these pools, which have one thread each by
        // default. Each subtask's spills would then wait for the others' flushes.
        int cores = Runtime.getRuntime().availableProcessors();
        Env.getDefault()
                .incBackgroundThreadsIfNeeded(cores, Priority.HIGH)
                .incBackgroundThreadsIfNeeded(cores / 2, Priority.LOW);
        // Sync in small steps, or a checkpoint on the same disk would wait for a compaction's whole
        // file.
        options.setBytesPerSync(1 << 20);
        return userFactory == null ? options : userFactory.createDBOptions(options, handles);
    }

    @Override
    public ColumnFamilyOptions createColumnOptions(
            ColumnFamilyOptions options, Collection<AutoCloseable> handles) {
        if (options.compactionStyle() == CompactionStyle.UNIVERSAL) {
            options.setLevel0FileNumCompactionTrigger(SORTED_RUNS)
                    .setLevel0SlowdownWritesTrigger(2 * SORTED_RUNS)
                    .setLevel0StopWritesTrigger(3 * SORTED_RUNS);
        }
        return userFactory == null ? options : userFactory.createColumnOptions(options, handles);
    }

    @Override
    public ReadOptions createReadOptions(ReadOptions options, Collection<AutoCloseable> handles) {

        return userFactory == null ? options : userFactory.createReadOptions(options, handles);
    }

    @Override
    public WriteOptions createWriteOptions(
            WriteOptions options, Collection<AutoCloseable> handles) {
        return userFactory == null ? options : userFactory.createWriteOptions(options, handles);
    }

    @Override
    public RocksDBNativeMetricOptions createNativeMetricsOptions(
            RocksDBNativeMetricOptions options) {
        return userFactory == null ? options : userFactory.createNativeMetricsOptions(options);
    }
}

package io.flinkgpu.kafka.source;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.kafka.link.ConnectorLoader;
import io.flinkgpu.operators.plan.SourcePlan;
import java.io.Serializable;
import java.util.Properties;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.connector.source.Boundedness;
import org.apache.flink.api.connector.source.Source;
import org.apache.flink.api.connector.source.SourceReader;
import org.apache.flink.api.connector.source.SourceReaderContext;
import org.apache.flink.api.connector.source.SourceSplit;
import org.apache.flink.api.connector.source.SplitEnumerator;
import org.apache.flink.api.connector.source.SplitEnumeratorContext;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.util.function.SerializableSupplier;

/**
 * The official source with our reader. The enumerator, the splits and their serializers are the
 * official ones, and so is what a checkpoint holds.
 *
 * @param <S> the connector's split, which this class may not be able to see
 * @param <C> the state of its enumerator
 */
@Internal
public final class KafkaTableSource<S extends SourceSplit, C> implements Source<GpuTable, S, C> {
    private static final long serialVersionUID = 1L;

    /**
     * What a user has set.
     *
     * @param properties those of the consumer and of the connector
     * @param setsAside whether undecodable messages are emitted for {@link Undecodables}
     */
    public record Settings(
            Source<?, ?, ?> official,
            Properties properties,
            SerializableSupplier<String> rackId,
            MessageLayout layout,
            boolean setsAside)
            implements Serializable {}

    /** The part that is linked with the connector. */
    public interface ReaderFactory {
        SourceReader<GpuTable, ?> create(SourceReaderContext context) throws Exception;
    }

    private final Settings settings;
    private final SourcePlan plan;

    public KafkaTableSource(Settings settings, SourcePlan plan) {
        this.settings = settings;
        this.plan = plan;
    }

    @Override
    @SuppressWarnings("unchecked") // The reader takes the official splits.
    public SourceReader<GpuTable, S> createReader(SourceReaderContext context) throws Exception {
        ReaderFactory readers =
                (ReaderFactory)
                        ConnectorLoader.create(
                                official().getClass(),
                                "io.flinkgpu.kafka.source.reader.TableReaders",
                                settings,
                                plan);
        return (SourceReader<GpuTable, S>) readers.create(context);
    }

    @SuppressWarnings("unchecked") // The type parameters stand for whatever it has.
    private Source<?, S, C> official() {
        return (Source<?, S, C>) settings.official();
    }

    public Settings settings() {
        return settings;
    }

    @Override
    public Boundedness getBoundedness() {
        return official().getBoundedness();
    }

    @Override
    public SplitEnumerator<S, C> createEnumerator(SplitEnumeratorContext<S> context)
            throws Exception {
        return official().createEnumerator(context);
    }

    @Override
    public SplitEnumerator<S, C> restoreEnumerator(SplitEnumeratorContext<S> context, C checkpoint)
            throws Exception {
        return official().restoreEnumerator(context, checkpoint);
    }

    @Override
    public SimpleVersionedSerializer<S> getSplitSerializer() {
        return official().getSplitSerializer();
    }

    @Override
    public SimpleVersionedSerializer<C> getEnumeratorCheckpointSerializer() {
        return official().getEnumeratorCheckpointSerializer();
    }
}

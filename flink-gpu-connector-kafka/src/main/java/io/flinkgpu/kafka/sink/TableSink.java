package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.internals.RuntimeMembers;
import io.flinkgpu.core.runtime.TaskRuntime;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.connector.sink2.Committer;
import org.apache.flink.api.connector.sink2.CommitterInitContext;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.StatefulSinkWriter;
import org.apache.flink.api.connector.sink2.SupportsCommitter;
import org.apache.flink.api.connector.sink2.SupportsWriterState;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.core.io.SimpleVersionedSerializer;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.streaming.api.connector.sink2.CommittableMessage;
import org.apache.flink.streaming.api.connector.sink2.SupportsPostCommitTopology;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.data.RowData;
import org.apache.flink.util.IOUtils;

/**
 * Wraps the stock {@code KafkaSink} so that it takes tables as well as rows. Its {@link
 * TableSinkWriter} wraps the stock writer. The state, the committables and the committer are the
 * stock sink's.
 *
 * <p>{@link KafkaSinkRewrite} creates it while the job is built. Flink owns and closes its writers.
 *
 * @param <S> the writer's state
 * @param <C> a committable
 */
@Internal
public final class TableSink<S, C>
        implements Sink<Object>,
                SupportsWriterState<Object, S>,
                SupportsCommitter<C>,
                SupportsPostCommitTopology<C> {
    private static final long serialVersionUID = 1L;

    private final Sink<?> stock;
    private final SinkSettings settings;

    TableSink(Sink<?> stock, SinkSettings settings) {
        this.stock = stock;
        this.settings = settings;
    }

    /**
     * Casts the stock sink to one of its interfaces, whose actual type arguments are not visible
     * here.
     */
    @SuppressWarnings({"unchecked", "TypeParameterUnusedInFormals"})
    private <T> T stock() {
        return (T) stock;
    }

    @Override
    public SinkWriter<Object> createWriter(WriterInitContext context) throws IOException {
        return restoreWriter(context, List.of());
    }

    @Override
    public StatefulSinkWriter<Object, S> restoreWriter(
            WriterInitContext context, Collection<S> state) throws IOException {
        // Flink has no public way from a writer's context to its task.
        Environment task =
                RuntimeMembers.TASK_ENVIRONMENT.read(
                        RuntimeMembers.WRITER_RUNTIME_CONTEXT.read(context));
        TaskRuntime runtime = TaskRuntime.open(settings.options(), task, context.metricGroup());
        StatefulSinkWriter<RowData, S> writer =
                this.<SupportsWriterState<RowData, S>>stock().restoreWriter(context, state);
        try {
            return new TableSinkWriter<S, C>(writer, settings, runtime, context);
        } catch (RuntimeException | Error e) {
            IOUtils.closeQuietly(writer);
            throw e;
        }
    }

    @Override
    public SimpleVersionedSerializer<S> getWriterStateSerializer() {
        return this.<SupportsWriterState<RowData, S>>stock().getWriterStateSerializer();
    }

    @Override
    public Committer<C> createCommitter(CommitterInitContext context) throws IOException {
        return this.<SupportsCommitter<C>>stock().createCommitter(context);
    }

    @Override
    public SimpleVersionedSerializer<C> getCommittableSerializer() {
        return this.<SupportsCommitter<C>>stock().getCommittableSerializer();
    }

    @Override
    public void addPostCommitTopology(DataStream<CommittableMessage<C>> committables) {
        this.<SupportsPostCommitTopology<C>>stock().addPostCommitTopology(committables);
    }
}

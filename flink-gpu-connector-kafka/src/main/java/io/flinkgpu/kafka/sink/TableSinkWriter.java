package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.internals.ConnectorMembers;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.profile.Stage;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.runtime.TaskRuntime;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.kafka.link.ConnectorLoader;
import io.flinkgpu.kafka.sink.encode.BatchProducer;
import io.flinkgpu.kafka.sink.encode.DirectProduce;
import java.io.IOException;
import java.util.Collection;
import java.util.List;
import java.util.Optional;
import org.apache.flink.api.common.operators.ProcessingTimeService;
import org.apache.flink.api.connector.sink2.CommittingSinkWriter;
import org.apache.flink.api.connector.sink2.StatefulSinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.connector.base.DeliveryGuarantee;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.groups.SinkWriterMetricGroup;
import org.apache.flink.table.data.RowData;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * The writer of a {@link TableSink}. An element passes up to three stages, on the task's thread:
 *
 * <ol>
 *   <li>Single rows are collected into tables by a {@link RowCollector}.
 *   <li>With {@code sink.buffer-flush}, tables wait in an {@link UpsertBuffer}.
 *   <li>A table goes to the {@link DirectProduce}, or else to the {@link RowByRowWriter}.
 * </ol>
 *
 * Flink flushes a writer before each checkpoint, so no row waits across one.
 */
final class TableSinkWriter<S, C>
        implements StatefulSinkWriter<Object, S>, CommittingSinkWriter<Object, C> {
    private static final Logger LOG = LoggerFactory.getLogger(TableSinkWriter.class);

    /** The text of a full batch is often larger than its columns, and still takes one launch. */
    private static final int BATCHES_OF_MESSAGES = 2;

    private final StatefulSinkWriter<RowData, S> stock;
    private final Counter rowsIn;
    private final boolean awaitsAnswers;
    private final RowByRowWriter rowByRow;
    private final @Nullable DirectProduce direct;
    private final @Nullable UpsertBuffer buffer;
    private final @Nullable RowCollector collector;
    private boolean hasEnded;

    TableSinkWriter(
            StatefulSinkWriter<RowData, S> stock,
            SinkSettings settings,
            TaskRuntime runtime,
            WriterInitContext context) {
        this.stock = stock;
        SinkWriterMetricGroup metrics = context.metricGroup();
        rowsIn = metrics.getIOMetricGroup().getNumRecordsInCounter();
        awaitsAnswers =
                ConnectorMembers.DELIVERY_GUARANTEE.as(DeliveryGuarantee.class).read(stock)
                        != DeliveryGuarantee.NONE;
        Counter encodedOnGpu = metrics.counter("numRowsEncodedOnGpu");
        Counter producedDirectly = metrics.counter("numRowsProducedDirectly");
        long maxBytes = (long) BATCHES_OF_MESSAGES * runtime.limits().maxBytes();
        rowByRow = new RowByRowWriter(stock, settings, runtime.engine(), maxBytes, encodedOnGpu);

        Optional<KernelDevice> device = runtime.engine().kernels();
        BatchProducer producer = device.isEmpty() ? null : openProducer(stock, settings);
        direct =
                producer == null
                        ? null
                        : new DirectProduce(
                                runtime.engine(),
                                device.get(),
                                settings.layout(),
                                settings.key(),
                                settings.value(),
                                maxBytes,
                                producer,
                                rowByRow::write,
                                (rows, encoded) -> {
                                    metrics.getIOMetricGroup().getNumRecordsOutCounter().inc(rows);
                                    producedDirectly.inc(rows);
                                    encodedOnGpu.inc(encoded);
                                });
        metrics.gauge("gpuDirectProduce", () -> producer == null ? 0 : 1);

        ProcessingTimeService clock = context.getProcessingTimeService();
        SinkSettings.Buffering buffering = settings.buffering();
        buffer =
                buffering == null
                        ? null
                        : new UpsertBuffer(settings, buffering, runtime, clock, this::produce);
        collector =
                direct == null && buffer == null
                        ? null
                        : new RowCollector(
                                settings.schema(), runtime.limits(), clock, this::accept);
    }

    private static @Nullable BatchProducer openProducer(Object stock, SinkSettings settings) {
        SinkSettings.Direct direct = settings.direct();
        if (direct == null) {
            return null;
        }
        try {
            return (BatchProducer)
                    ConnectorLoader.create(
                            stock.getClass(),
                            "io.flinkgpu.kafka.sink.producer.DirectProducer",
                            stock,
                            direct.topic(),
                            settings.key() != null,
                            direct.fixedPartitioner());
        } catch (IllegalStateException | LinkageError mismatch) {
            LOG.info(
                    "Kafka's producer takes each row for topic {}, which is slower, since the"
                            + " direct produce does not fit this release of kafka-clients.",
                    direct.topic(),
                    mismatch);
            return null;
        }
    }

    @Override
    public void write(Object element, Context context) throws IOException, InterruptedException {
        if (element instanceof GpuTable table) {
            // Flink has counted the table as one.
            rowsIn.inc(table.rowCount() - 1);
            if (collector != null) {
                collector.flush();
            }
            accept(table);
        } else if (collector != null) {
            collector.add((RowData) element);
        } else {
            stock.write((RowData) element, context);
        }
    }

    private void accept(GpuTable table) throws IOException, InterruptedException {
        if (buffer != null) {
            buffer.add(table);
        } else {
            produce(table);
        }
    }

    private void produce(GpuTable table) throws IOException, InterruptedException {
        try (Resource stage = Stage.WRITE.enter()) {
            if (direct != null) {
                direct.write(table);
            } else {
                rowByRow.write(table, table.rowCount());
            }
        }
    }

    @Override
    public void flush(boolean endOfInput) throws IOException, InterruptedException {
        if (collector != null) {
            collector.flush();
        }
        if (buffer != null) {
            buffer.flush();
        }
        if (direct != null && (awaitsAnswers || endOfInput)) {
            direct.flush();
        }
        stock.flush(endOfInput);
        hasEnded = endOfInput;
    }

    @Override
    @SuppressWarnings("unchecked") // Flink's writer is both kinds of writer.
    public Collection<C> prepareCommit() throws IOException, InterruptedException {
        return ((CommittingSinkWriter<RowData, C>) stock).prepareCommit();
    }

    @Override
    public List<S> snapshotState(long checkpointId) throws IOException {
        return stock.snapshotState(checkpointId);
    }

    /**
     * Flink ends the whole TaskManager if a failed or cancelled task cannot be closed. Its Kafka
     * writer throws here if a second batch has failed after the first, as for a fenced producer, or
     * if no broker answers the abort. The next attempt aborts that transaction anyway.
     */
    @Override
    public void close() throws Exception {
        try {
            stock.close();
        } catch (Exception e) {
            if (hasEnded) {
                throw e;
            }
            LOG.warn("The Kafka writer had a further error while its task was ending.", e);
        }
    }
}

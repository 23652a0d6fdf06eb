package io.flinkgpu.kafka.sink;

import io.flinkgpu.core.Cancellation;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.RowView;
import io.flinkgpu.formats.encode.EncodeKernel;
import io.flinkgpu.formats.encode.TableMessages;
import io.flinkgpu.kafka.sink.encode.PreparedSerializer;
import io.flinkgpu.kafka.sink.encode.RecordLayout;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.metrics.Counter;
import org.apache.flink.table.data.RowData;
import org.jspecify.annotations.Nullable;

/**
 * Passes a table's rows to the stock Kafka writer one by one, where the direct produce is not
 * possible. The keys and values are still encoded on the device if the engine has kernels and free
 * memory, and reach the stock writer through a {@link PreparedSerializer}.
 */
final class RowByRowWriter {
    /**
     * A context without times. Neither the record serializer of a SQL table nor that of {@code
     * GpuKafkaSink} reads a row's timestamp or the watermark.
     */
    private static final SinkWriter.Context NO_TIME =
            new SinkWriter.Context() {
                @Override
                public long currentWatermark() {
                    return Long.MIN_VALUE;
                }

                @Override
                public @Nullable Long timestamp() {
                    return null;
                }
            };

    private record Part(PreparedSerializer serializer, EncodeKernel kernel) {}

    private final SinkWriter<RowData> stock;
    private final RecordLayout layout;
    private final Engine engine;
    private final long maxBytes;
    private final Counter encodedOnGpu;
    private final List<Part> parts = new ArrayList<>();

    RowByRowWriter(
            SinkWriter<RowData> stock,
            SinkSettings settings,
            Engine engine,
            long maxBytes,
            Counter encodedOnGpu) {
        this.stock = stock;
        this.layout = settings.layout();
        this.engine = engine;
        this.maxBytes = maxBytes;
        this.encodedOnGpu = encodedOnGpu;
        for (PreparedSerializer serializer : Arrays.asList(settings.key(), settings.value())) {
            if (serializer != null) {
                engine.kernels()
                        .flatMap(serializer::kernelOn)
                        .ifPresent(kernel -> parts.add(new Part(serializer, kernel)));
            }
        }
    }

    /** Writes the table's first {@code rows} rows, of which there must be at least one. */
    void write(GpuTable table, int rows) throws IOException, InterruptedException {
        try (Scope scope = new Scope()) {
            List<TableMessages> messages =
                    parts.stream()
                            .map(
                                    part ->
                                            scope.own(
                                                    new TableMessages(
                                                            engine,
                                                            part.kernel(),
                                                            table,
                                                            maxBytes)))
                            .toList();
            HostTable host = table.viewOnHost(scope);
            RowView.BackingColumns source =
                    scope.own(
                            new RowView.BackingColumns(host.columns().subList(0, layout.width())));
            for (int row = 0; row < rows; row++) {
                Cancellation.check();
                for (int part = 0; part < parts.size(); part++) {
                    parts.get(part).serializer().offer(messages.get(part).get(row));
                }
                stock.write(new RowView(source, row, layout.kindOf(host, row)), NO_TIME);
                boolean usedOffer = false;
                for (Part part : parts) {
                    usedOffer |= part.serializer().usedOffer();
                    part.serializer().offer(null);
                }
                encodedOnGpu.inc(usedOffer ? 1 : 0);
            }
        }
    }
}

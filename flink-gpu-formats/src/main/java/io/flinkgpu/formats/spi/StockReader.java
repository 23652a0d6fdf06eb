package io.flinkgpu.formats.spi;

import io.flinkgpu.core.kernel.Kernel;
import io.flinkgpu.core.table.HostColumn;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.DeserializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.DeserializationException;
import org.jspecify.annotations.Nullable;

/**
 * A reader without a kernel, which leaves every message to Flink's deserializer. To add a kernel, a
 * format extends it and overrides {@link #name}, {@link #kernel} and {@link #settings}.
 */
@Internal
public class StockReader implements MessageReader {
    private final DeserializationSchema<RowData> stock;
    private final RowType schema;
    private final String whyNoKernel;

    /**
     * Creates a reader around Flink's deserializer.
     *
     * @param stock Flink's deserializer, which the caller opens before the first message is read
     * @param whyNoKernel the result of {@link #whyNoKernel()}
     */
    public StockReader(DeserializationSchema<RowData> stock, RowType schema, String whyNoKernel) {
        this.stock = stock;
        this.schema = schema;
        this.whyNoKernel = whyNoKernel;
    }

    @Override
    public String name() {
        return "message";
    }

    @Override
    public RowType schema() {
        return schema;
    }

    @Override
    public Optional<Kernel> kernel() {
        return Optional.empty();
    }

    @Override
    public String whyNoKernel() {
        return whyNoKernel;
    }

    @Override
    public ByteBuffer settings(SchemaTable nodes) {
        return HostColumn.EMPTY_BUFFER;
    }

    @Override
    public List<@Nullable RowData> read(byte @Nullable [] message) throws IOException {
        try {
            return MessageReader.deserialize(stock, message);
        } catch (DeserializationException e) {
            throw new IOException(e);
        }
    }
}

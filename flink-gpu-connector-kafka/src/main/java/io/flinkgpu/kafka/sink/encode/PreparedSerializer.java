package io.flinkgpu.kafka.sink.encode;

import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.formats.encode.EncodeKernel;
import io.flinkgpu.formats.spi.MessageWriter;
import java.util.Arrays;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * Takes the place of the key's or the value's format in the stock sink. It gives the message that
 * it has just been offered, which the GPU has encoded, and otherwise asks Flink's serializer.
 */
@Internal
public final class PreparedSerializer implements SerializationSchema<RowData> {
    private static final long serialVersionUID = 1L;

    private final MessagePart part;
    private final RowType schema;
    private final int prefixBytes;

    private transient byte @Nullable [] prefix;
    private transient byte @Nullable [] offered;
    private transient boolean usedOffer;

    public PreparedSerializer(MessagePart part, RowType schema) {
        this.part = part;
        this.schema = schema;
        this.prefixBytes = part.writerFor(schema).map(MessageWriter::frameBytes).orElse(0);
    }

    @Override
    public void open(InitializationContext context) throws Exception {
        part.format().open(context);
        prefix = prefixBytes == 0 ? new byte[0] : null;
    }

    /** Which column of the sink each field of the message is. */
    public List<Integer> columns() {
        return part.columns();
    }

    /** Empty if the GPU does not write the format. */
    public Optional<EncodeKernel> kernelOn(KernelDevice device) {
        return part.writerFor(schema)
                .map(writer -> new EncodeKernel(device, writer, part.columns()));
    }

    /**
     * The bytes in front of every message, such as a schema's id. They are unknown until Flink has
     * written a message, and so has registered its schema.
     */
    public Optional<byte[]> prefix() {
        return Optional.ofNullable(prefix);
    }

    /** Null is the raw format's message for a NULL. */
    public byte @Nullable [] serializeByFlink(RowData fields) {
        byte[] message = part.format().serialize(fields);
        prefix = prefix == null ? Arrays.copyOf(message, prefixBytes) : prefix;
        return message;
    }

    public void offer(byte @Nullable [] message) {
        offered = message;
        usedOffer = false;
    }

    public boolean usedOffer() {
        return usedOffer;
    }

    @Override
    public byte @Nullable [] serialize(RowData fields) {
        if (offered == null || prefix == null) {
            return serializeByFlink(fields);
        }
        usedOffer = true;
        System.arraycopy(prefix, 0, offered, 0, prefixBytes);
        return offered;
    }
}

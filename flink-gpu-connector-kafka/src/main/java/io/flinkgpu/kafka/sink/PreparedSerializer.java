package io.flinkgpu.kafka.sink;

import io.flinkgpu.kafka.format.MessageWriter;
import java.util.Arrays;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/** Gives the message that it has just been offered, and otherwise asks Flink's serializer. */
@Internal
public final class PreparedSerializer implements SerializationSchema<RowData> {
    private static final long serialVersionUID = 1L;

    private final SerializationSchema<RowData> stock;
    private final int frameBytes;
    private transient byte @Nullable [] frame;
    private transient byte @Nullable [] offered;
    private transient boolean usedOffer;

    PreparedSerializer(MessagePart part, RowType schema) {
        this.stock = part.format();
        this.frameBytes = part.writerFor(schema).map(MessageWriter::frameBytes).orElse(0);
    }

    @Override
    public void open(InitializationContext context) throws Exception {
        stock.open(context);
        frame = frameBytes == 0 ? new byte[0] : null;
    }

    public void offer(byte @Nullable [] message) {
        offered = message;
        usedOffer = false;
    }

    public boolean usedOffer() {
        return usedOffer;
    }

    /** Flink writes the first message of a framed format, and so registers its schema. */
    @Override
    public byte[] serialize(RowData row) {
        if (offered == null || frame == null) {
            byte[] message = stock.serialize(row);
            frame = frame == null ? Arrays.copyOf(message, frameBytes) : frame;
            return message;
        }
        usedOffer = true;
        System.arraycopy(frame, 0, offered, 0, frameBytes);
        return offered;
    }
}

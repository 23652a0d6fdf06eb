package io.flinkgpu.kafka.sink.producer;

import io.flinkgpu.core.internals.ConnectorMembers;
import io.flinkgpu.core.kernel.Codec;
import io.flinkgpu.kafka.internals.ProducerInternals;
import io.flinkgpu.kafka.sink.encode.FramedRecordBatch;
import io.flinkgpu.kafka.sink.encode.PartitionRouting;
import io.flinkgpu.kafka.sink.encode.RecordBatchProducer;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.WritableByteChannel;
import java.util.List;
import java.util.Locale;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.connector.kafka.sink.KafkaPartitioner;
import org.apache.flink.connector.kafka.sink.KafkaRecordSerializationSchema;
import org.apache.flink.connector.kafka.sink.internal.FlinkKafkaInternalProducer;
import org.apache.flink.util.ExceptionUtils;
import org.apache.kafka.clients.producer.Callback;
import org.apache.kafka.clients.producer.ProducerConfig;
import org.apache.kafka.common.KafkaException;
import org.apache.kafka.common.TopicPartition;
import org.apache.kafka.common.compress.Compression;
import org.apache.kafka.common.errors.RecordTooLargeException;
import org.apache.kafka.common.record.CompressionType;
import org.apache.kafka.common.record.RecordBatch;
import org.apache.kafka.common.utils.ByteBufferOutputStream;
import org.jspecify.annotations.Nullable;

/**
 * Hands finished record batches to the current producer of one of Flink's {@code KafkaWriter}s.
 * Errors go to that writer's callback, so they fail the task and the checkpoint just as the error
 * of a single record does.
 *
 * <p>The sink's writer creates it by its name, through {@code ConnectorLoader}, and calls it on the
 * task thread. It only borrows the stock writer and its producers, and needs no closing.
 */
@Internal
public final class KafkaRecordBatchProducer implements RecordBatchProducer {
    private final ProducerInternals internals = new ProducerInternals();
    private final Object writer;
    private final String topic;
    private final Callback delivery;
    private final ProducerConfig config;
    private final Compression compression;
    private final PartitionChooser partitions;
    private final TopicSizeLimit limit;
    private final RecordBatchSizer sizes;
    private boolean askedForLimit;

    /**
     * Attaches to a stock writer.
     *
     * @param writer one of Flink's {@code KafkaWriter}s, already initialized
     * @param hasKey whether the records have keys
     * @param fixedPartitioner the sink's {@code FlinkFixedPartitioner}, if it has one
     * @throws ReflectiveOperationException if the release of kafka-clients or of the connector is
     *     not supported
     */
    public KafkaRecordBatchProducer(
            Object writer, String topic, boolean hasKey, @Nullable Object fixedPartitioner)
            throws ReflectiveOperationException {
        this.writer = writer;
        this.topic = topic;
        this.delivery = ConnectorMembers.DELIVERY_CALLBACK.as(Callback.class).read(writer);
        this.config = internals.configOf(producer());
        this.compression = internals.compressionOf(producer());
        this.partitions =
                new PartitionChooser(
                        topic,
                        config,
                        hasKey,
                        (KafkaPartitioner<?>) fixedPartitioner,
                        ConnectorMembers.SINK_CONTEXT
                                .as(KafkaRecordSerializationSchema.KafkaSinkContext.class)
                                .read(writer));
        this.limit = new TopicSizeLimit(topic, ConnectorMembers.PRODUCER_PROPERTIES.read(writer));
        this.sizes = new RecordBatchSizer(config);
    }

    /**
     * Returns the writer's current producer, which changes at checkpoints under exactly-once
     * delivery.
     */
    private FlinkKafkaInternalProducer<?, ?> producer() {
        return ConnectorMembers.CURRENT_PRODUCER.as(FlinkKafkaInternalProducer.class).read(writer);
    }

    /**
     * Returns empty if a compression level is set, since the device has only one level for each
     * codec. Kafka's codec then compresses on the host.
     */
    @Override
    public Optional<Codec> codec() {
        if (config.originals().containsKey("compression." + compression.type().name + ".level")) {
            return Optional.empty();
        }
        return switch (compression.type()) {
            case NONE -> Optional.empty();
            case GZIP -> Optional.of(Codec.GZIP);
            case SNAPPY -> Optional.of(Codec.SNAPPY);
            case LZ4 -> Optional.of(Codec.LZ4);
            case ZSTD -> Optional.of(Codec.ZSTD);
        };
    }

    @Override
    public int batchBytes() {
        return sizes.batchBytes();
    }

    @Override
    public int maxRecordBytes() {
        return sizes.maxRecordBytes();
    }

    @Override
    public PartitionRouting route(int rows) {
        PartitionRouting routing = partitions.route(producer().partitionsFor(topic), rows);
        // Only now is the topic sure to exist.
        if (!askedForLimit) {
            askedForLimit = true;
            limit.largestBatch().ifPresent(sizes::setTopicLimit);
        }
        return routing;
    }

    @Override
    public void send(FramedRecordBatch framed) throws IOException, InterruptedException {
        FramedRecordBatch batch =
                !framed.isCompressed() && compression.type() != CompressionType.NONE
                        ? compress(framed)
                        : framed;
        TopicPartition partition =
                new TopicPartition(
                        topic,
                        batch.partition() == FramedRecordBatch.ANY_PARTITION
                                ? partitions.next()
                                : batch.partition());
        throwIfFailed();
        boolean needsTrial = sizes.needsTrial(batch);
        try {
            internals.enqueue(
                    producer(),
                    partition,
                    batch,
                    config.getLong(ProducerConfig.MAX_BLOCK_MS_CONFIG),
                    new Outcome(partition, batch.recordBytes()));
        } catch (ReflectiveOperationException | KafkaException e) {
            // The writer counts the error. It reports an earlier one instead, which is the cause.
            IOException failure =
                    new IOException(
                            "Cannot write to " + describe(partition) + ": " + e.getMessage(), e);
            delivery.onCompletion(null, failure);
            throwIfFailed();
            throw failure;
        }
        if (needsTrial) {
            flush();
            throwIfFailed();
            sizes.trialAnswered(batch);
        }
    }

    /**
     * Throws the error of an earlier send, as the stock writer does before each row, so that
     * nothing is written after a lost record batch.
     */
    private void throwIfFailed() throws IOException {
        try {
            ConnectorMembers.CHECK_ASYNC_EXCEPTION.call(writer);
        } catch (Exception e) {
            ExceptionUtils.rethrowIOException(e);
        }
    }

    private FramedRecordBatch compress(FramedRecordBatch batch) throws IOException {
        ByteBufferOutputStream compressed = new ByteBufferOutputStream(batch.recordBytes() / 2);
        try (WritableByteChannel out =
                Channels.newChannel(
                        compression.wrapForOutput(compressed, RecordBatch.MAGIC_VALUE_V2))) {
            for (ByteBuffer piece : batch.pieces()) {
                out.write(piece.duplicate());
            }
        }
        return new FramedRecordBatch(
                batch.partition(),
                batch.records(),
                batch.baseTimestamp(),
                batch.maxTimestamp(),
                batch.recordBytes(),
                true,
                List.of(compressed.buffer().flip()));
    }

    private static String describe(TopicPartition partition) {
        return "topic " + partition.topic() + ", partition " + partition.partition();
    }

    /**
     * Flushes until no record batch is unanswered. Before Kafka 4.2, one flush does not wait for
     * the parts of a record batch that the sender splits.
     */
    @Override
    public void flush() {
        do {
            producer().flush();
        } while (internals.hasUnansweredBatches(producer()));
    }

    private final class Outcome implements ProducerInternals.SendListener {
        private final TopicPartition partition;
        private final int batchRecordBytes;

        Outcome(TopicPartition partition, int batchRecordBytes) {
            this.partition = partition;
            this.batchRecordBytes = batchRecordBytes;
        }

        @Override
        public void splitting() {
            sizes.refused(batchRecordBytes);
        }

        @Override
        public Callback callback(int recordBytes) {
            return (metadata, failure) ->
                    delivery.onCompletion(
                            metadata, failure == null ? null : explain(failure, recordBytes));
        }

        private Exception explain(Exception failure, int recordBytes) {
            return failure instanceof RecordTooLargeException
                    ? new RecordTooLargeException(
                            String.format(
                                    Locale.ROOT,
                                    "A row of %,d bytes before compression is too large for %s. %s",
                                    recordBytes,
                                    describe(partition),
                                    limit.describe()),
                            failure)
                    : failure;
        }
    }
}

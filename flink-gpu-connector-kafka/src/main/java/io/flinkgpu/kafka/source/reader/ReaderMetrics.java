package io.flinkgpu.kafka.source.reader;

import static java.util.Objects.requireNonNull;

import org.apache.flink.connector.kafka.source.metrics.KafkaSourceReaderMetrics;
import org.apache.flink.metrics.groups.SourceReaderMetricGroup;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.jspecify.annotations.Nullable;

/**
 * The stock reader's metrics. This subclass also captures the split reader's private consumer,
 * which the split reader passes only to its metrics.
 */
final class ReaderMetrics extends KafkaSourceReaderMetrics {
    private @Nullable KafkaConsumer<?, ?> consumer;

    ReaderMetrics(SourceReaderMetricGroup group) {
        super(group);
    }

    @Override
    public void registerNumBytesIn(KafkaConsumer<?, ?> consumer) {
        this.consumer = consumer;
        super.registerNumBytesIn(consumer);
    }

    /** Returns the consumer of the split reader that was created with these metrics. */
    KafkaConsumer<?, ?> consumer() {
        return requireNonNull(consumer);
    }
}

package io.flinkgpu.kafka.source.reader;

import static java.util.Objects.requireNonNull;

import org.apache.flink.connector.kafka.source.metrics.KafkaSourceReaderMetrics;
import org.apache.flink.metrics.groups.SourceReaderMetricGroup;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.jspecify.annotations.Nullable;

/** The official reader's metrics. They are also the one place that is shown its consumer. */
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

    /** The consumer of the split reader that was made with these metrics. */
    KafkaConsumer<?, ?> consumer() {
        return requireNonNull(consumer);
    }
}

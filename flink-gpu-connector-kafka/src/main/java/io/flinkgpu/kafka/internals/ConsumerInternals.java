package io.flinkgpu.kafka.internals;

import io.flinkgpu.core.internals.PrivateField;
import org.apache.flink.annotation.Internal;
import org.apache.kafka.clients.consumer.KafkaConsumer;
import org.apache.kafka.common.metrics.Metrics;

/** The private members of {@link KafkaConsumer} that the direct fetch uses. */
@Internal
public final class ConsumerInternals {
    private static final String CONSUMER = KafkaConsumer.class.getPackageName() + ".";

    static final PrivateField<Object> DELEGATE =
            PrivateField.of("delegate", Object.class, CONSUMER + "KafkaConsumer");
    static final PrivateField<Metrics> METRICS =
            PrivateField.of(
                    "metrics",
                    Metrics.class,
                    CONSUMER + "internals.ClassicKafkaConsumer",
                    CONSUMER + "internals.AsyncKafkaConsumer");

    private ConsumerInternals() {}

    /** Returns the registry of a consumer's sensors. */
    public static Metrics metricsOf(KafkaConsumer<?, ?> consumer) {
        return METRICS.read(DELEGATE.read(consumer));
    }
}

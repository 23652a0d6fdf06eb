package io.flinkgpu.kafka.sink.producer;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.Locale;
import java.util.OptionalInt;
import java.util.Properties;
import java.util.concurrent.ExecutionException;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.Config;
import org.apache.kafka.clients.admin.DescribeConfigsOptions;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.config.TopicConfig;
import org.apache.kafka.common.errors.InterruptException;
import org.jspecify.annotations.Nullable;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/**
 * Asks the brokers for the size of the largest record batch that a topic accepts. That needs the
 * right to describe the topic's configuration, which a producer may lack.
 */
final class TopicSizeLimit {
    private static final Logger LOG = LoggerFactory.getLogger(TopicSizeLimit.class);
    private static final int TIMEOUT_MILLIS = 5000;

    private final String topic;
    private final Properties properties;
    private @Nullable String description;

    TopicSizeLimit(String topic, Properties properties) {
        this.topic = topic;
        this.properties = properties;
    }

    /**
     * Returns the lesser of {@code max.message.bytes} and {@code segment.bytes}, since a record
     * batch must also fit into one log segment. Returns empty if they cannot be read.
     */
    OptionalInt largestBatch() {
        try {
            Config config = describeTopic();
            return OptionalInt.of(
                    Math.min(
                            valueOf(config, TopicConfig.MAX_MESSAGE_BYTES_CONFIG),
                            valueOf(config, TopicConfig.SEGMENT_BYTES_CONFIG)));
        } catch (ExecutionException | RuntimeException e) {
            LOG.info(
                    "Cannot read the limits of topic {}, so the size of its record batches is"
                            + " found by trial: {}",
                    topic,
                    e.getMessage());
            return OptionalInt.empty();
        }
    }

    /**
     * Returns a sentence for an error message, with the limit or with the reason why it is unknown.
     */
    synchronized String describe() {
        if (description == null) {
            String key = TopicConfig.MAX_MESSAGE_BYTES_CONFIG;
            try {
                description =
                        String.format(
                                Locale.ROOT,
                                "The topic's %s is %,d.",
                                key,
                                valueOf(describeTopic(), key));
            } catch (ExecutionException | RuntimeException e) {
                description =
                        String.format(
                                "The limit is the topic's %s, which this client cannot read: %s",
                                key, e.getMessage());
            }
        }
        return description;
    }

    private static int valueOf(Config config, String key) {
        return Integer.parseInt(config.get(key).value());
    }

    private Config describeTopic() throws ExecutionException {
        ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        try (Admin admin = Admin.create(properties)) {
            return requireNonNull(
                    admin.describeConfigs(
                                    List.of(resource),
                                    new DescribeConfigsOptions().timeoutMs(TIMEOUT_MILLIS))
                            .all()
                            .get()
                            .get(resource));
        } catch (InterruptedException e) {
            // Kafka's InterruptException sets the interrupt flag again, so the task's next wait
            // ends too.
            throw new InterruptException(e);
        }
    }
}

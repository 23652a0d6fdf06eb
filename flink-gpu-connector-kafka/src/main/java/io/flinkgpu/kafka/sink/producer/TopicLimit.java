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
 * Asks the brokers for the size of a topic's largest batch. That needs the right to describe the
 * topic's configuration, which a producer may lack.
 */
final class TopicLimit {
    private static final Logger LOG = LoggerFactory.getLogger(TopicLimit.class);
    private static final int TIMEOUT_MILLIS = 5000;

    private final String topic;
    private final Properties properties;
    private @Nullable String description;

    TopicLimit(String topic, Properties properties) {
        this.topic = topic;
        this.properties = properties;
    }

    /** Empty if the brokers do not say. A batch must also fit into one segment of the log. */
    OptionalInt largestBatch() {
        try {
            Config config = ask();
            return OptionalInt.of(
                    Math.min(
                            valueOf(config, TopicConfig.MAX_MESSAGE_BYTES_CONFIG),
                            valueOf(config, TopicConfig.SEGMENT_BYTES_CONFIG)));
        } catch (ExecutionException | RuntimeException e) {
            LOG.info(
                    "Cannot read the limits of topic {}, so the size of its batches is found by"
                            + " trial: {}",
                    topic,
                    e.getMessage());
            return OptionalInt.empty();
        }
    }

    /** For an error: a sentence with the present limit, or with the reason that it is unknown. */
    synchronized String describe() {
        if (description == null) {
            String key = TopicConfig.MAX_MESSAGE_BYTES_CONFIG;
            try {
                description =
                        String.format(
                                Locale.ROOT, "The topic's %s is %,d.", key, valueOf(ask(), key));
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

    private Config ask() throws ExecutionException {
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
            // This sets the thread's flag again, so the task's next wait ends too.
            throw new InterruptException(e);
        }
    }
}

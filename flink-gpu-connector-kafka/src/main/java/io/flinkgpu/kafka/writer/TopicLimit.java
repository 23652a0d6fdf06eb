package io.flinkgpu.kafka.writer;

import static java.util.Objects.requireNonNull;

import java.util.List;
import java.util.Locale;
import java.util.Properties;
import org.apache.kafka.clients.admin.Admin;
import org.apache.kafka.clients.admin.DescribeConfigsOptions;
import org.apache.kafka.common.config.ConfigResource;
import org.apache.kafka.common.config.TopicConfig;
import org.jspecify.annotations.Nullable;

/** Asks the brokers for the size of a topic's largest batch, when an error is to name it. */
final class TopicLimit {
    private static final int TIMEOUT_MILLIS = 5000;

    private final String topic;
    private final Properties properties;
    private @Nullable String description;

    TopicLimit(String topic, Properties properties) {
        this.topic = topic;
        this.properties = properties;
    }

    /** A sentence with the limit, or with the reason that it is unknown. It asks only once. */
    synchronized String describe() {
        if (description == null) {
            description = "The topic's " + TopicConfig.MAX_MESSAGE_BYTES_CONFIG + ask();
        }
        return description;
    }

    private String ask() {
        ConfigResource resource = new ConfigResource(ConfigResource.Type.TOPIC, topic);
        try (Admin admin = Admin.create(properties)) {
            String bytes =
                    admin.describeConfigs(
                                    List.of(resource),
                                    new DescribeConfigsOptions().timeoutMs(TIMEOUT_MILLIS))
                            .all()
                            .thenApply(configs -> requireNonNull(configs.get(resource)))
                            .toCompletionStage()
                            .toCompletableFuture()
                            .join()
                            .get(TopicConfig.MAX_MESSAGE_BYTES_CONFIG)
                            .value();
            return String.format(Locale.ROOT, " is %,d.", Long.parseLong(bytes));
        } catch (RuntimeException e) {
            return " is the limit, which this client cannot read: " + e.getMessage();
        }
    }
}

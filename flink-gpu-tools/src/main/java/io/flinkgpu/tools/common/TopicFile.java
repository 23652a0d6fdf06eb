package io.flinkgpu.tools.common;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.testing.EmbeddedKafka;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Map;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.Consumer;
import org.apache.flink.annotation.Internal;
import org.apache.kafka.clients.producer.KafkaProducer;
import org.apache.kafka.clients.producer.ProducerRecord;
import org.jspecify.annotations.Nullable;

/** A file to load into a topic. The topic has one partition, so the messages keep their order. */
@Internal
public record TopicFile(String topic, Path file) {
    private static final int MAX_MESSAGE_BYTES = 64 << 20;

    /** A script may write to a topic that it has not loaded. */
    public static final Map<String, String> BROKER =
            Map.of(
                    "auto.create.topics.enable", "true",
                    "message.max.bytes", String.valueOf(MAX_MESSAGE_BYTES),
                    // Flink's sink asks for an hour.
                    "transaction.max.timeout.ms", "3600000");

    /** Checks an argument, and that its file is there. */
    public static TopicFile of(String argument) throws IOException {
        String[] parts = argument.split("=", 2);
        checkArgument(
                parts.length == 2 && !parts[1].isEmpty(),
                "--topic takes NAME=FILE, but got %s.",
                argument);
        checkArgument(
                parts[0].matches("[a-zA-Z0-9._-]{1,249}"),
                "A topic's name has only letters, digits, dots, dashes and underscores, unlike"
                        + " '%s'.",
                parts[0]);
        Path file = Path.of(parts[1]);
        if (!Files.exists(file) || Files.isDirectory(file)) {
            TextFiles.open(file).close();
        }
        return new TopicFile(parts[0], file);
    }

    /** A topic that is named twice gets both files. */
    public void load(EmbeddedKafka kafka) throws Exception {
        load(kafka, message -> {});
    }

    /**
     * The same, and shows each message to the observer. A file may be a pipe, which can be read
     * only once.
     */
    public void load(EmbeddedKafka kafka, Consumer<byte[]> observer) throws Exception {
        if (!kafka.admin().listTopics().names().get().contains(topic)) {
            kafka.createTopic(topic, 1);
        }
        AtomicReference<@Nullable IOException> failure = new AtomicReference<>();
        try (KafkaProducer<byte[], byte[]> producer =
                kafka.producer(
                        Map.of(
                                "batch.size",
                                512 << 10,
                                "max.request.size",
                                MAX_MESSAGE_BYTES,
                                "buffer.memory",
                                2L * MAX_MESSAGE_BYTES))) {
            TextFiles.forEachLine(
                    file,
                    (line, number) -> {
                        observer.accept(line);
                        var unused =
                                producer.send(
                                        new ProducerRecord<>(topic, line),
                                        (metadata, e) -> {
                                            if (e != null) {
                                                failure.compareAndSet(
                                                        null,
                                                        new IOException(
                                                                String.format(
                                                                        "%s, line %d: the broker"
                                                                            + " did not take this"
                                                                            + " message.",
                                                                        file, number),
                                                                e));
                                            }
                                        });
                    });
        }
        IOException first = failure.get();
        if (first != null) {
            throw first;
        }
    }
}

package io.flinkgpu.kafka.source;

import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.kafka.format.Messages;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import org.apache.kafka.clients.consumer.ConsumerRecord;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/**
 * What the fetcher hands to the task's thread: messages, and what has become of partitions since.
 * The fetcher fills it under the lock of a {@link BatchQueue}.
 */
final class Batch implements Resource {
    /** Neighbouring messages of one partition, from index {@code first} to the next run's. */
    record Run(TopicPartition partition, int first) {}

    final Messages messages;
    final ReadColumns.Values metadata;
    final List<Run> runs = new ArrayList<>();

    /** The ids of the splits that end with this batch. */
    final Set<String> finished = new HashSet<>();

    /** Each partition's {@link ListeningTime} while this batch was open. */
    final Map<TopicPartition, Long> listened = new HashMap<>();

    /** Completes when the task's thread should take the batch. */
    final CompletableFuture<Void> due = new CompletableFuture<>();

    private long[] offsets = new long[1024];
    private long[] timestamps = new long[offsets.length];

    Batch(Messages messages, ReadColumns.Values metadata) {
        this.metadata = metadata;
        this.messages = messages;
    }

    void add(TopicPartition partition, ConsumerRecord<?, ?> record, @Nullable ByteBuffer value) {
        int index = messages.count();
        if (index == offsets.length) {
            offsets = Arrays.copyOf(offsets, 2 * index);
            timestamps = Arrays.copyOf(timestamps, 2 * index);
        }
        offsets[index] = record.offset();
        timestamps[index] = record.timestamp();
        metadata.add(record);
        messages.add(value);
        if (runs.isEmpty() || !runs.get(runs.size() - 1).partition().equals(partition)) {
            runs.add(new Run(partition, index));
        }
    }

    /** The index after a run's last message. */
    int endOf(int run) {
        return run + 1 < runs.size() ? runs.get(run + 1).first() : messages.count();
    }

    long offset(int message) {
        return offsets[message];
    }

    long timestamp(int message) {
        return timestamps[message];
    }

    String placeOf(int message) {
        int run = 0;
        while (endOf(run) <= message) {
            run++;
        }
        TopicPartition partition = runs.get(run).partition();
        return String.format(
                "topic %s, partition %d, offset %d",
                partition.topic(), partition.partition(), offset(message));
    }

    @Override
    public void close() {
        messages.close();
    }
}

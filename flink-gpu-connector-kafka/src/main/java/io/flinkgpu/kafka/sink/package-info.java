/**
 * Lets Flink's own Kafka sink send messages that were encoded on the GPU. The job keeps its
 * operators and their state: each row carries its key and value to the sink's serializers.
 */
@NullMarked
package io.flinkgpu.kafka.sink;

import org.jspecify.annotations.NullMarked;

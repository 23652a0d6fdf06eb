/**
 * Lets Flink's own Kafka sink take tables. {@link io.flinkgpu.kafka.sink.KafkaSinkRewrite} changes
 * a job for that. The job keeps its operators, and Flink's writer and committer keep their state
 * and transactions, so a savepoint fits the stock sink too.
 */
@NullMarked
package io.flinkgpu.kafka.sink;

import org.jspecify.annotations.NullMarked;

/** The record serializers that Flink's Kafka sink is given. */
@NullMarked
package io.flinkgpu.kafka.writer;

import org.jspecify.annotations.NullMarked;

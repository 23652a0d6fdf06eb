/**
 * What a sink does with Kafka's own classes: it hands ready-made batches to the producer, and makes
 * a GpuStream's single records.
 */
@NullMarked
package io.flinkgpu.kafka.sink.producer;

import org.jspecify.annotations.NullMarked;

/**
 * All access to the private members of kafka-clients. {@link
 * io.flinkgpu.kafka.internals.ProducerInternals} queues whole record batches in a producer for the
 * direct produce, and {@link io.flinkgpu.kafka.internals.ConsumerInternals} gives the direct fetch
 * a consumer's metrics.
 *
 * <p>This is a linked package: it uses Kafka's classes, so {@link
 * io.flinkgpu.kafka.link.ConnectorLoader} loads it.
 */
@NullMarked
package io.flinkgpu.kafka.internals;

import org.jspecify.annotations.NullMarked;

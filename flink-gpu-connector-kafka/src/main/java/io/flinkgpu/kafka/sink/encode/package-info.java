/**
 * The direct produce's work on the device: a table is encoded, partitioned, framed as Kafka records
 * and compressed, which gives record batches. Start with {@link
 * io.flinkgpu.kafka.sink.encode.DirectProduceWriter}.
 *
 * <p>Nothing here uses Kafka's classes. The record batches leave through the interface {@link
 * io.flinkgpu.kafka.sink.encode.RecordBatchProducer}, which {@link io.flinkgpu.kafka.sink.producer}
 * implements. In this package, a variable named {@code batch} is a record batch.
 */
@NullMarked
package io.flinkgpu.kafka.sink.encode;

import org.jspecify.annotations.NullMarked;

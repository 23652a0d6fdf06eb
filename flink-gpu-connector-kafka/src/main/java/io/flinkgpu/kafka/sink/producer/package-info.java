/**
 * The parts of the sink that use Kafka's classes. Start with {@link
 * io.flinkgpu.kafka.sink.producer.KafkaRecordBatchProducer}, which hands finished record batches to
 * the stock writer's producer. {@link io.flinkgpu.kafka.sink.producer.RowRecordSerializer} makes
 * single records for a {@code GpuKafkaSink} where the direct produce is not used.
 *
 * <p>This is a linked package, which {@link io.flinkgpu.kafka.link.ConnectorLoader} loads. In it, a
 * variable named {@code batch} is a record batch.
 */
@NullMarked
package io.flinkgpu.kafka.sink.producer;

import org.jspecify.annotations.NullMarked;

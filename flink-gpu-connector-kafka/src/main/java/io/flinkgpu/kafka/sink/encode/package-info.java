/**
 * The direct produce's work on the device: a table becomes Kafka's record batches, encoded,
 * partitioned, framed and compressed. {@link io.flinkgpu.kafka.sink.encode.DirectProduce} has the
 * steps. Nothing here needs a class of Kafka's; the package {@code writer} hands the batches to the
 * producer.
 */
@NullMarked
package io.flinkgpu.kafka.sink.encode;

import org.jspecify.annotations.NullMarked;

/**
 * The public API for reading and writing Kafka topics from a {@code GpuStream}. Start with {@link
 * io.flinkgpu.kafka.GpuKafkaSource} and {@link io.flinkgpu.kafka.GpuKafkaSink}, which are built
 * like Flink's {@code KafkaSource} and {@code KafkaSink}.
 *
 * <p>The packages below are internal, and SQL's Kafka tables use them too. The documentation of
 * {@link io.flinkgpu.kafka.source} follows a batch from the broker into the job, and that of {@link
 * io.flinkgpu.kafka.sink} follows it from the job back to the broker. The formats and their kernels
 * are in the module flink-gpu-formats.
 *
 * <p>All these packages use the following terms:
 *
 * <ul>
 *   <li>A <em>batch</em> is the rows that travel through the job together as one {@code GpuTable},
 *       or the fetched messages that are decoded to those rows.
 *   <li>A <em>record batch</em> is Kafka's unit of storage, compression and transfer: a header and
 *       some records of one partition. A batch usually spans many record batches.
 *   <li>A <em>message</em> is a Kafka record as a format sees it: the bytes of its key, or of its
 *       value.
 *   <li>The <em>stock</em> source and sink are those of Flink's unmodified Kafka connector.
 *   <li>The <em>direct fetch</em> sends its own fetch requests in place of {@code
 *       KafkaConsumer.poll}, and the <em>direct produce</em> queues whole record batches in place
 *       of {@code KafkaProducer.send}. Both avoid making objects for each record.
 * </ul>
 */
@NullMarked
package io.flinkgpu.kafka;

import org.jspecify.annotations.NullMarked;

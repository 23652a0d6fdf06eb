/**
 * Fetches records from Kafka on the fetcher thread. Start with {@link
 * io.flinkgpu.kafka.source.fetch.PartitionPoller}, which reads each partition in one of two ways.
 * {@link io.flinkgpu.kafka.source.fetch.DirectFetch} receives the brokers' responses into pinned
 * memory, and allocates no object per record. A {@code KafkaConsumer} takes over whatever the
 * direct fetch does not handle, such as a leader change or a damaged record batch.
 *
 * <p>To <em>walk</em> a response is to go through its record batches and find where each record's
 * key, value and headers lie. To <em>inflate</em> is to decompress, with any of Kafka's codecs. A
 * <em>slab</em> is the reference-counted memory of a response, or of inflated records. In this
 * package, a variable named {@code batch} is one of Kafka's record batches.
 *
 * <p>This is a linked package: it uses Kafka's classes, so {@link
 * io.flinkgpu.kafka.link.ConnectorLoader} loads it.
 */
@NullMarked
package io.flinkgpu.kafka.source.fetch;

import org.jspecify.annotations.NullMarked;

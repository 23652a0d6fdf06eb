/**
 * The source's reader. A fetcher thread fills batches with messages, and the task thread decodes
 * each batch and emits it as a table. Start with {@link
 * io.flinkgpu.kafka.source.reader.TableReader}; {@link io.flinkgpu.kafka.source} lists the steps in
 * order.
 *
 * <p>This is a linked package: it uses Kafka's classes, so {@link
 * io.flinkgpu.kafka.link.ConnectorLoader} loads it.
 */
@NullMarked
package io.flinkgpu.kafka.source.reader;

import org.jspecify.annotations.NullMarked;

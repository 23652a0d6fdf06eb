/**
 * The reader: a fetcher thread fills batches of messages, and the task's thread decodes and emits
 * them.
 */
@NullMarked
package io.flinkgpu.kafka.source.reader;

import org.jspecify.annotations.NullMarked;

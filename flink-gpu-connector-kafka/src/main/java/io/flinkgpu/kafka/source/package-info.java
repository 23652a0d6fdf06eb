/** The source as Flink sees it, and how a table lies in Kafka's records. */
@NullMarked
package io.flinkgpu.kafka.source;

import org.jspecify.annotations.NullMarked;

/** Reads and writes Kafka topics. */
@NullMarked
package io.flinkgpu.kafka;

import org.jspecify.annotations.NullMarked;

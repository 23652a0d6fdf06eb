/**
 * A real Kafka broker and a real Flink cluster on this machine, for tests and demos. Start with
 * {@link io.flinkgpu.testing.LocalFlink} and {@link io.flinkgpu.testing.EmbeddedKafka}.
 */
@NullMarked
package io.flinkgpu.testing;

import org.jspecify.annotations.NullMarked;

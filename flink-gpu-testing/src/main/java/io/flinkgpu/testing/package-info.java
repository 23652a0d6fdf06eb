/** A real Kafka broker and a real Flink cluster on this machine, for tests and demos. */
@NullMarked
package io.flinkgpu.testing;

import org.jspecify.annotations.NullMarked;

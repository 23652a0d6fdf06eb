/** Flink's {@code csv} format on the GPU. */
@NullMarked
package io.flinkgpu.kafka.csv;

import org.jspecify.annotations.NullMarked;

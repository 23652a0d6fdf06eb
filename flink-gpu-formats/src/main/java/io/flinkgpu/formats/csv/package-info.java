/** Flink's {@code csv} format on the GPU. */
@NullMarked
package io.flinkgpu.formats.csv;

import org.jspecify.annotations.NullMarked;

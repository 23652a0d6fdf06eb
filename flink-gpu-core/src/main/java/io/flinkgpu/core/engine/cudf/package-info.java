/** The cudf engine: the only part of flink-gpu that touches cuDF or the CUDA driver. */
@NullMarked
package io.flinkgpu.core.engine.cudf;

import org.jspecify.annotations.NullMarked;

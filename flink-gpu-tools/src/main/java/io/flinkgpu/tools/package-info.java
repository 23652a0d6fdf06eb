/** The commands of {@code ./flink-gpu}. */
@NullMarked
package io.flinkgpu.tools;

import org.jspecify.annotations.NullMarked;

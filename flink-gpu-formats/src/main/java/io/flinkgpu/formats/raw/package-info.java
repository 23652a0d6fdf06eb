/** Flink's {@code raw} format, in which a message is the value of one column. */
@NullMarked
package io.flinkgpu.formats.raw;

import org.jspecify.annotations.NullMarked;

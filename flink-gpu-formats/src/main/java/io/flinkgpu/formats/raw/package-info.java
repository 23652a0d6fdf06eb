/**
 * Flink's {@code raw} format, in which a message is the value of one column. {@link
 * io.flinkgpu.formats.raw.RawMessageFormat} is the smallest format, and the one to copy for a new
 * one.
 */
@NullMarked
package io.flinkgpu.formats.raw;

import org.jspecify.annotations.NullMarked;

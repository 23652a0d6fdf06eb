/**
 * The message formats that the GPU decodes and encodes. {@link io.flinkgpu.formats.Formats} lists
 * them, and each has a package of its own.
 *
 * <p>To add a format, implement {@link io.flinkgpu.formats.spi.MessageFormat}, write its kernel in
 * {@code src/main/cuda}, and add it to that list. {@link io.flinkgpu.formats.raw.RawMessageFormat}
 * is the smallest example.
 */
@NullMarked
package io.flinkgpu.formats;

import org.jspecify.annotations.NullMarked;

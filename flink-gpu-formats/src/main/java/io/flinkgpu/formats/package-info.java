/**
 * The message formats that the GPU decodes and encodes. {@link io.flinkgpu.formats.Formats} lists
 * them, and each has a package of its own. A message is the bytes that one call of Flink's {@code
 * DeserializationSchema} reads, such as the key or the value of a Kafka record.
 *
 * <p>To add a format, follow {@link io.flinkgpu.formats.raw.RawMessageFormat}, the smallest
 * example:
 *
 * <ol>
 *   <li>Implement {@link io.flinkgpu.formats.spi.MessageFormat} in a new package.
 *   <li>Write its kernels in {@code src/main/cuda}: a decode kernel on columns.cuh, as raw.cu is,
 *       and optionally an encode kernel on rows.cuh, as raw_out.cu is. Run {@code
 *       scripts/build-kernels} and commit the PTX.
 *   <li>Add the class to the list in {@link io.flinkgpu.formats.Formats}.
 * </ol>
 *
 * <p>The tests {@code RawTest} and {@code EncodeTest} show how to compare the kernels with Flink's
 * own format, which needs no GPU.
 */
@NullMarked
package io.flinkgpu.formats;

import org.jspecify.annotations.NullMarked;

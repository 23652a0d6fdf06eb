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
 *   <li>If it reads options from the private fields of Flink's classes, declare those in {@link
 *       io.flinkgpu.core.internals.FormatMembers}. Add Flink's jar of the format to each POM that
 *       has {@code flink-csv}.
 *   <li>Write its kernels in {@code src/main/cuda}: a decode kernel on columns.cuh, as raw.cu is,
 *       and optionally an encode kernel on rows.cuh, as raw_out.cu is. Run {@code
 *       scripts/build-kernels} and commit the PTX.
 *   <li>Add the class to the list in {@link io.flinkgpu.formats.Formats}.
 * </ol>
 *
 * <p>Users learn of the format from {@code GpuOperators}, {@code KafkaFormat} and docs/formats.md.
 * In SQL it needs a new plan version, as docs/development.md explains.
 *
 * <p>The tests {@code RawTest} and {@code EncodeTest} show how to compare the kernels with Flink's
 * own format, which needs no GPU.
 */
@NullMarked
package io.flinkgpu.formats;

import org.jspecify.annotations.NullMarked;

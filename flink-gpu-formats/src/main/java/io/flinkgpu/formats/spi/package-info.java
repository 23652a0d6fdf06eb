/**
 * The interfaces that a format implements, and the helpers that formats share. Start with {@link
 * io.flinkgpu.formats.spi.MessageFormat}, which creates a {@link
 * io.flinkgpu.formats.spi.MessageReader} for decoding and a {@link
 * io.flinkgpu.formats.spi.MessageWriter} for encoding.
 *
 * <p>A kernel handles only the messages and rows for which it can match Flink's result exactly. A
 * decode kernel <em>flags</em> every other message, and Flink's own ("stock") deserializer reads
 * that message on the host. An encode kernel leaves every other row to the stock serializer. So a
 * format's kernels need to cover only the common cases, and report no errors themselves.
 */
@NullMarked
package io.flinkgpu.formats.spi;

import org.jspecify.annotations.NullMarked;

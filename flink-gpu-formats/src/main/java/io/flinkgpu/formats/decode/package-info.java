/**
 * Runs a format's decode kernel over messages, and has Flink's deserializer read those that the
 * kernel flags. Start with {@link io.flinkgpu.formats.decode.MessageDecoder}.
 */
@NullMarked
package io.flinkgpu.formats.decode;

import org.jspecify.annotations.NullMarked;

/**
 * Decodes messages into tables: runs a format's decode kernel, and has Flink's deserializer read
 * the messages that the kernel flags. Start with {@link io.flinkgpu.formats.decode.MessageDecoder}.
 */
@NullMarked
package io.flinkgpu.formats.decode;

import org.jspecify.annotations.NullMarked;

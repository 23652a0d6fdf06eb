/**
 * The bytes that a connector hands to a decoder, in host or device memory. Start with {@link
 * io.flinkgpu.formats.message.Messages}.
 */
@NullMarked
package io.flinkgpu.formats.message;

import org.jspecify.annotations.NullMarked;

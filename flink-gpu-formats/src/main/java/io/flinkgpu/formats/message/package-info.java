/**
 * The undecoded bytes that a connector hands to a decoder, in host or device memory. Start with
 * {@link io.flinkgpu.formats.message.Messages}. A <em>slab</em> is a reference-counted buffer that
 * holds many records, so that a batch can refer to its messages without copying them.
 */
@NullMarked
package io.flinkgpu.formats.message;

import org.jspecify.annotations.NullMarked;

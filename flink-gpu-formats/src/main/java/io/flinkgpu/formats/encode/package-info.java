/**
 * Runs a format's encode kernel over a table. Start with {@link
 * io.flinkgpu.formats.encode.EncodeKernel}.
 */
@NullMarked
package io.flinkgpu.formats.encode;

import org.jspecify.annotations.NullMarked;

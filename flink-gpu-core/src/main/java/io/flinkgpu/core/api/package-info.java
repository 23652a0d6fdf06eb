/**
 * The public API for the expressions that users pass to a {@code GpuStream}. Start with {@link
 * io.flinkgpu.core.api.Expressions}.
 */
@NullMarked
package io.flinkgpu.core.api;

import org.jspecify.annotations.NullMarked;

/**
 * Calls native libraries, such as the C library, through JNA. Start with {@link
 * io.flinkgpu.core.system.Natives}.
 */
@NullMarked
package io.flinkgpu.core.system;

import org.jspecify.annotations.NullMarked;

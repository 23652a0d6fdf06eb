/** Ownership of native memory. */
@NullMarked
package io.flinkgpu.core.memory;

import org.jspecify.annotations.NullMarked;

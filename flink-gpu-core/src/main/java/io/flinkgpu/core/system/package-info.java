/** Calls of native libraries. */
@NullMarked
package io.flinkgpu.core.system;

import org.jspecify.annotations.NullMarked;

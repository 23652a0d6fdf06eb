/** Fixtures that the project's own tests share. */
@NullMarked
package io.flinkgpu.testing.internal;

import org.jspecify.annotations.NullMarked;

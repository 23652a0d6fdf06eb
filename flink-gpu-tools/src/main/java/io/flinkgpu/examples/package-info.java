/** Jobs to copy. They use the public API alone. */
@NullMarked
package io.flinkgpu.examples;

import org.jspecify.annotations.NullMarked;

/** Expressions as users write them. */
@NullMarked
package io.flinkgpu.core.api;

import org.jspecify.annotations.NullMarked;

/** The options that users set. */
@NullMarked
package io.flinkgpu.core;

import org.jspecify.annotations.NullMarked;

/** The options that users set, and what a task makes of them. */
@NullMarked
package io.flinkgpu.core;

import org.jspecify.annotations.NullMarked;

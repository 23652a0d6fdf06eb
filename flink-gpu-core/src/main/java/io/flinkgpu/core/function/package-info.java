/** The contract between operators and the functions that no engine computes, such as users'. */
@NullMarked
package io.flinkgpu.core.function;

import org.jspecify.annotations.NullMarked;

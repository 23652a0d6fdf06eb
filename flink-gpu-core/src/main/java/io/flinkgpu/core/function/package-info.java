/**
 * The contract between operators and the functions that an engine cannot evaluate, such as users'
 * functions and Flink's generated code. Start with {@link io.flinkgpu.core.function.BatchFunction}.
 */
@NullMarked
package io.flinkgpu.core.function;

import org.jspecify.annotations.NullMarked;

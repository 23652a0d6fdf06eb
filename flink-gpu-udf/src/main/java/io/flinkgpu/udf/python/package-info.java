/**
 * Loads Python functions from a user's files, and wraps them for GPU operators and for Flink's
 * planner. Start with {@link io.flinkgpu.udf.python.PythonFunction}.
 */
@NullMarked
package io.flinkgpu.udf.python;

import org.jspecify.annotations.NullMarked;

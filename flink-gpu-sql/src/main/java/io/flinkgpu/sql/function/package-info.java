/** Flink's built-in functions as expressions of the engines. Nothing here knows Calcite. */
@NullMarked
package io.flinkgpu.sql.function;

import org.jspecify.annotations.NullMarked;

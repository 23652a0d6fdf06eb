/**
 * Translates calls of Flink's built-in functions into the expressions that the engines evaluate,
 * and wraps Flink's generated code for what runs on the host. Nothing here depends on Calcite. Read
 * {@link io.flinkgpu.sql.function.SqlFunction} first.
 */
@NullMarked
package io.flinkgpu.sql.function;

import org.jspecify.annotations.NullMarked;

/**
 * Translates Substrait's standard functions and casts into the engine's expressions. Start with
 * {@link io.flinkgpu.udf.substrait.function.StandardFunction}, which lists the groups of functions.
 */
@NullMarked
package io.flinkgpu.udf.substrait.function;

import org.jspecify.annotations.NullMarked;

/** Substrait's standard functions and casts, over the expression tree. */
@NullMarked
package io.flinkgpu.udf.substrait.function;

import org.jspecify.annotations.NullMarked;

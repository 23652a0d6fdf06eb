/**
 * The public API for user-defined functions over whole columns, in Java and in Python, and for
 * Substrait plans. Start with {@link io.flinkgpu.udf.CudfScalarFunction} for Java, {@link
 * io.flinkgpu.udf.PythonFunctions} for Python, or {@link io.flinkgpu.udf.SubstraitPlan}.
 */
@NullMarked
package io.flinkgpu.udf;

import org.jspecify.annotations.NullMarked;

/**
 * Converts between tables and Arrow's record batches, for Java functions over Arrow vectors and for
 * Python workers. Start with {@link io.flinkgpu.udf.arrow.ArrowCalls}.
 */
@NullMarked
package io.flinkgpu.udf.arrow;

import org.jspecify.annotations.NullMarked;

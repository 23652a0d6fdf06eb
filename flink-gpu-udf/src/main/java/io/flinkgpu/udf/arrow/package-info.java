/** Converts between tables and Arrow's record batches. */
@NullMarked
package io.flinkgpu.udf.arrow;

import org.jspecify.annotations.NullMarked;

/** A function over columns as one of Flink's, which stock operators call a row at a time. */
@NullMarked
package io.flinkgpu.udf.table;

import org.jspecify.annotations.NullMarked;

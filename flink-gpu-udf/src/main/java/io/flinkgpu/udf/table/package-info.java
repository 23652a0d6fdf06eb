/**
 * Presents a function over batches to Flink's planner, and lets stock operators call it a row at a
 * time. Start with {@link io.flinkgpu.udf.table.StockFunctionCaller}.
 */
@NullMarked
package io.flinkgpu.udf.table;

import org.jspecify.annotations.NullMarked;

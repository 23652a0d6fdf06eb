/**
 * GROUP BY without a window. Each batch is aggregated into partial results before the shuffle, and
 * those are merged into each key's totals after it. Read {@link
 * io.flinkgpu.operators.group.GroupAggregation} first.
 */
@NullMarked
package io.flinkgpu.operators.group;

import org.jspecify.annotations.NullMarked;

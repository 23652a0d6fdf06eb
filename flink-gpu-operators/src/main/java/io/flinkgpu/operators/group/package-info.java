/** GROUP BY without a window: partial results before the shuffle, and updating totals after it. */
@NullMarked
package io.flinkgpu.operators.group;

import org.jspecify.annotations.NullMarked;

/**
 * Windowed aggregation: partial results before the shuffle, and their merge in table state after
 * it.
 */
@NullMarked
package io.flinkgpu.operators.window;

import org.jspecify.annotations.NullMarked;

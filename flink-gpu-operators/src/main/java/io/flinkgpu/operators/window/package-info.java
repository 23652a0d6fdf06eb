/**
 * Aggregates in windows and sessions: partial results before the shuffle, and their merge in table
 * state after it. A user's aggregate keeps the rows' arguments instead.
 */
@NullMarked
package io.flinkgpu.operators.window;

import org.jspecify.annotations.NullMarked;

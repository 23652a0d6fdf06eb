/**
 * The operators that filter, project, convert and shuffle tables. Column 0 of a stream's tables is
 * the event time, a BIGINT.
 */
@NullMarked
package io.flinkgpu.operators.runtime;

import org.jspecify.annotations.NullMarked;

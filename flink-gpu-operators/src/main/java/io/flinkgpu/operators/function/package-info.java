/**
 * A user's function over batches of keyed rows, and its table state. Within a call, a table has the
 * event time after its columns.
 */
@NullMarked
package io.flinkgpu.operators.function;

import org.jspecify.annotations.NullMarked;

/** Pieces of table state in Flink's keyed state, and their stored formats. */
@NullMarked
package io.flinkgpu.state.store;

import org.jspecify.annotations.NullMarked;

/** Keyed state that is held as tables, and stored in Flink's keyed state. */
@NullMarked
package io.flinkgpu.state;

import org.jspecify.annotations.NullMarked;

/**
 * The state backend. Table state itself is in three layers below it: {@code table} has the logic of
 * rows, {@code tier} moves chunks of them, and {@code store} keeps their pieces in Flink.
 */
@NullMarked
package io.flinkgpu.state;

import org.jspecify.annotations.NullMarked;

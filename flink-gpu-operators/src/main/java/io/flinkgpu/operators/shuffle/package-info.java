/**
 * Takes rows to the subtasks of their keys: as bytes through Flink's channels, or within a
 * TaskManager as references to tables on the device.
 */
@NullMarked
package io.flinkgpu.operators.shuffle;

import org.jspecify.annotations.NullMarked;

/**
 * The state backend for jobs with GPU operators. Read {@link
 * io.flinkgpu.state.GpuStateBackendFactory} first.
 *
 * <p>Table state, which is keyed state held as tables, has four layers in the subpackages: {@code
 * table} adds, finds and removes rows; {@code checkpoint} uploads chunks of rows and restores them;
 * {@code tier} moves them between the device, the host and the disk; and {@code store} keeps them
 * in Flink's keyed state.
 */
@NullMarked
package io.flinkgpu.state;

import org.jspecify.annotations.NullMarked;

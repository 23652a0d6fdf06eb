/**
 * What a running task needs to work on tables: its engine, its options and the size of its batches.
 * Start with {@link io.flinkgpu.core.runtime.TaskRuntime}.
 */
@NullMarked
package io.flinkgpu.core.runtime;

import org.jspecify.annotations.NullMarked;

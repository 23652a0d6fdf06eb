/**
 * Runs a task's Python functions in a child process, and passes batches to it through shared host
 * or device memory. Start with {@link io.flinkgpu.udf.worker.RemoteFunction}.
 */
@NullMarked
package io.flinkgpu.udf.worker;

import org.jspecify.annotations.NullMarked;

/**
 * The command line {@code ./flink-gpu}: its small commands, and the options and file handling that
 * all commands share. Read {@link io.flinkgpu.tools.FlinkGpu} first, which lists the commands.
 */
@NullMarked
package io.flinkgpu.tools;

import org.jspecify.annotations.NullMarked;

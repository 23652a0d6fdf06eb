/** The Python process of a task, and the memory through which batches reach it. */
@NullMarked
package io.flinkgpu.udf.worker;

import org.jspecify.annotations.NullMarked;

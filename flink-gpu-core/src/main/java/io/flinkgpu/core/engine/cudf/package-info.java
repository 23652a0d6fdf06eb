/**
 * The cudf engine. Nothing else touches the CUDA driver, nor cuDF, but for users' functions over
 * its columns.
 */
@NullMarked
package io.flinkgpu.core.engine.cudf;

import org.jspecify.annotations.NullMarked;

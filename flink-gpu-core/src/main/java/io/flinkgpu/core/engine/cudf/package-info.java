/**
 * The cudf engine, which runs the table primitives on an NVIDIA GPU. Read {@link
 * io.flinkgpu.core.engine.cudf.CudfEngine} first.
 *
 * <p>No other package calls the CUDA driver. None imports cuDF either, except for users' functions
 * that work on cuDF's columns.
 */
@NullMarked
package io.flinkgpu.core.engine.cudf;

import org.jspecify.annotations.NullMarked;

/**
 * The options of flink-gpu, and the limits on batches and state that follow from them. Start with
 * {@link io.flinkgpu.core.GpuOptions}.
 *
 * <p>The main packages below this one form layers. None uses a package that comes after it in this
 * order: {@code system}, {@code resource}, {@code profile}, {@code memory}, {@code table}, {@code
 * expr}, {@code kernel}, {@code engine}, {@code runtime}, {@code function}, {@code api}.
 */
@NullMarked
package io.flinkgpu.core;

import org.jspecify.annotations.NullMarked;

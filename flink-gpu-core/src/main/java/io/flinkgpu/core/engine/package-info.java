/**
 * The table primitives, such as filter, gather and aggregate, that all operators and state are
 * written against. Read {@link io.flinkgpu.core.engine.Engine} first.
 *
 * <p>The subpackages {@code cudf} and {@code cpu} are its two implementations. {@code fused} drives
 * the project's own kernels for expressions and gathers, which the cudf engine uses.
 */
@NullMarked
package io.flinkgpu.core.engine;

import org.jspecify.annotations.NullMarked;

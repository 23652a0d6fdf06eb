/** The whole-table primitives that operators are written against. */
@NullMarked
package io.flinkgpu.core.engine;

import org.jspecify.annotations.NullMarked;

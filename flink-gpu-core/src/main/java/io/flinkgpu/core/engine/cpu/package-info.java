/** The cpu engine: the readable reference, in plain Java over Arrow vectors. */
@NullMarked
package io.flinkgpu.core.engine.cpu;

import org.jspecify.annotations.NullMarked;

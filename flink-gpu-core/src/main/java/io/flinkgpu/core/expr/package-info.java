/** The typed expression tree that engines evaluate. */
@NullMarked
package io.flinkgpu.core.expr;

import org.jspecify.annotations.NullMarked;

/** Reads a Substrait plan, or extended expressions, from either of their forms. */
@NullMarked
package io.flinkgpu.udf.substrait.document;

import org.jspecify.annotations.NullMarked;

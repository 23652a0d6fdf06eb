/**
 * Parses a Substrait plan, or extended expressions, from Protobuf's binary or JSON encoding. Start
 * with {@link io.flinkgpu.udf.substrait.document.PlanDocument}.
 */
@NullMarked
package io.flinkgpu.udf.substrait.document;

import org.jspecify.annotations.NullMarked;

/** Makes a stream's steps of a Substrait plan's relations and expressions. */
@NullMarked
package io.flinkgpu.udf.substrait;

import org.jspecify.annotations.NullMarked;

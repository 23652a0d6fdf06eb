/**
 * The command {@code substrait}, which runs a Substrait plan over a file of JSON messages. Read
 * {@link io.flinkgpu.tools.substrait.SubstraitCommand} first.
 */
@NullMarked
package io.flinkgpu.tools.substrait;

import org.jspecify.annotations.NullMarked;

/** The command that runs a Substrait plan over a file of messages. */
@NullMarked
package io.flinkgpu.tools.substrait;

import org.jspecify.annotations.NullMarked;

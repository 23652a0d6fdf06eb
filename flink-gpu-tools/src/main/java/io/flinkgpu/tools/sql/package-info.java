/** The commands that run and explain SQL scripts. */
@NullMarked
package io.flinkgpu.tools.sql;

import org.jspecify.annotations.NullMarked;

/**
 * The commands {@code sql} and {@code explain}, which run, compare and explain SQL scripts. Read
 * {@link io.flinkgpu.tools.sql.SqlCommand} first.
 */
@NullMarked
package io.flinkgpu.tools.sql;

import org.jspecify.annotations.NullMarked;

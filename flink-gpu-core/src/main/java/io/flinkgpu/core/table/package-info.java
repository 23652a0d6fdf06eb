/**
 * The batches of rows that flow through a job as columnar tables, their layout in memory, and their
 * serialized form. Start with {@link io.flinkgpu.core.table.GpuTable}, which has the rules of
 * ownership.
 *
 * <p>Throughout this package, a range {@code from}, {@code to} includes {@code from} and excludes
 * {@code to}.
 */
@NullMarked
package io.flinkgpu.core.table;

import org.jspecify.annotations.NullMarked;

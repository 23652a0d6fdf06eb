/**
 * Rewrites Flink's execution plans so that nodes run on the GPU. Read {@link
 * io.flinkgpu.sql.planner.GpuStreamPlanner} first, and then {@link
 * io.flinkgpu.sql.planner.NodePlacement}, which chooses the translator for each node.
 *
 * <p>These classes are loaded by a child of the class loader in which Flink hides its planner. So
 * nothing that is serialized into a job may refer to one of them.
 */
@NullMarked
package io.flinkgpu.sql.planner;

import org.jspecify.annotations.NullMarked;

/**
 * Rewrites Flink's execution plans. These classes live in a class loader of their own, beside
 * Flink's planner, so no job may refer to one.
 */
@NullMarked
package io.flinkgpu.sql.planner;

import org.jspecify.annotations.NullMarked;

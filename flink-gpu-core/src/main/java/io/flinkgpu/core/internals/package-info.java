/**
 * The private members of Flink and its connectors that flink-gpu uses. Each is declared once, with
 * its type and the classes that have it, so that a test can check all of them against a release of
 * Flink.
 *
 * <p>Two more lists lie where their class loaders need them: {@code PlannerMembers} in the SQL
 * module has those of the planner, and the package {@code kafka.internals} those of Kafka's client.
 */
@NullMarked
package io.flinkgpu.core.internals;

import org.jspecify.annotations.NullMarked;

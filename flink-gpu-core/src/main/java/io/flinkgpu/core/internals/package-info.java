/**
 * The private members of Flink and its connectors that flink-gpu uses. Each is declared once, with
 * its type and the classes that have it, so that a test can check all of them against a release of
 * Flink.
 *
 * <p>Start with {@link io.flinkgpu.core.internals.PrivateField}. Two more lists are in other
 * modules, because of their class loaders: {@code PlannerMembers} in the SQL module has the
 * planner's members, and the package {@code kafka.internals} has those of Kafka's client.
 */
@NullMarked
package io.flinkgpu.core.internals;

import org.jspecify.annotations.NullMarked;

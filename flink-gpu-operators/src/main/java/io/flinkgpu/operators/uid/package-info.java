/**
 * Gives each operator of a job a uid that depends on what feeds it, and finds its state in the
 * savepoint that the job starts from. All of this runs in the client, while the job is built.
 *
 * <ol>
 *   <li>SQL and {@code GpuStream} tell {@link io.flinkgpu.operators.uid.Uids} the {@link
 *       io.flinkgpu.operators.uid.Lineage} of each operator that they add.
 *   <li>When Flink makes the job's graph, {@code UidHook} has the whole job in view. {@code
 *       JobOperators} lists its operators, each with its {@code DefaultUid}.
 *   <li>{@code StateMatcher} pairs them with the operators of the {@link
 *       io.flinkgpu.operators.uid.Savepoint}, and {@code RestoreCheck} refuses what is unsafe.
 *   <li>{@code UidAssignment} sets the uids, and tells Flink where each one's state lies.
 * </ol>
 */
@NullMarked
package io.flinkgpu.operators.uid;

import org.jspecify.annotations.NullMarked;

/**
 * Gives each operator of a job a default uid that depends on what feeds it, and finds its state in
 * the savepoint that the job starts from. All of this runs in the client, while the job is built.
 * Read {@link io.flinkgpu.operators.uid.Uids} first. The steps are:
 *
 * <ol>
 *   <li>SQL and {@code GpuStream} tell {@link io.flinkgpu.operators.uid.Uids} the {@link
 *       io.flinkgpu.operators.uid.Lineage} of each operator that they add.
 *   <li>When Flink makes the job's graph, {@code UidHook} passes on the complete job. {@code
 *       JobOperators} lists its operators, each with its {@code DefaultUid}.
 *   <li>{@code StateMatcher} pairs them with the operators of the {@link
 *       io.flinkgpu.operators.uid.Savepoint}, and {@code RestoreCheck} refuses what is unsafe.
 *   <li>{@code UidAssignment} sets the uids, and tells Flink where each one's state lies.
 * </ol>
 *
 * <p>The package uses these terms:
 *
 * <ul>
 *   <li>An <i>explicit uid</i> is one that the user or a compiled plan has set. It is never
 *       changed.
 *   <li>A <i>plain uid</i> is {@code gpu-NAME}. A source or a sink keeps it if no other has the
 *       same name.
 *   <li>A <i>numbered uid</i> is a plain uid, with {@code -2}, {@code -3} and so on appended where
 *       it was taken. Savepoints of {@code gpu.sql.plan-version} 1 to 3 have these.
 *   <li>An operator's <i>legacy id</i> is the operator id that Flink gives it before default uids
 *       are set.
 *   <li><i>Twins</i> are operators whose default uids would be equal, and <i>namesakes</i> are
 *       operators with the same plain uid or name.
 * </ul>
 */
@NullMarked
package io.flinkgpu.operators.uid;

import org.jspecify.annotations.NullMarked;

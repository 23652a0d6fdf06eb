/**
 * Where the chunks of table state are: live or packed on the device, in pinned memory, or on disk.
 *
 * <p>Any thread may move any chunk down, and only its task's thread moves it up. No thread waits
 * for a task, by these rules:
 *
 * <ul>
 *   <li>Moving down allocates no device memory, and holds no lock while it copies or writes.
 *   <li>A chunk in use or on the move is passed over. What then finds no room goes a tier lower.
 *   <li>A thread that is not the chunk's task writes to a local file, and not to keyed state.
 *   <li>Whoever takes a bounce buffer hands it to the helpers, who give it back and never wait.
 * </ul>
 */
@NullMarked
package io.flinkgpu.state.tier;

import org.jspecify.annotations.NullMarked;

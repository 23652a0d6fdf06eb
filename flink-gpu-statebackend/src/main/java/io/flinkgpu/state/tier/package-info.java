/**
 * Moves the chunks of table state between tiers: live or packed on the device, in pinned memory, or
 * on disk. Read {@link io.flinkgpu.state.tier.TieredTable} first, and then {@link
 * io.flinkgpu.state.tier.ChunkPlacement}.
 *
 * <p>Any thread may move any chunk to a lower tier, but only the thread of the chunk's task moves
 * it up. These rules ensure that no thread ever waits for another task:
 *
 * <ul>
 *   <li>Moving down allocates no device memory, and holds no lock while it copies or writes.
 *   <li>Eviction skips a chunk that is being read or moved. A chunk that then finds no room goes to
 *       the next lower tier.
 *   <li>A thread other than that of the chunk's task writes to a local file, never to keyed state.
 *   <li>A thread that borrows a bounce buffer hands it to the helper threads, which give it back
 *       and never wait.
 * </ul>
 */
@NullMarked
package io.flinkgpu.state.tier;

import org.jspecify.annotations.NullMarked;

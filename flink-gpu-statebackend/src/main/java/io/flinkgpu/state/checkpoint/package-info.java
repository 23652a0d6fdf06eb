/**
 * The checkpoints of table state under the GPU state backend. Read {@link
 * io.flinkgpu.state.checkpoint.TableKeyedBackend} first. A checkpoint takes these steps:
 *
 * <ol>
 *   <li>On the task's thread, {@code OperatorSnapshot} pins the chunks and takes the bitmaps of
 *       their removed rows. Chunks and bitmaps are immutable, and both are called <i>blobs</i>.
 *   <li>On one of Flink's threads, {@code CheckpointUploader} asks {@code SharedFileLedger} which
 *       blobs a completed checkpoint already holds.
 *   <li>{@code ChunkEncoder} compresses the other chunks, on the device where it can, and {@code
 *       CheckpointFileWriter} writes them to a few large files.
 *   <li>A {@code Manifest} lists where each blob is, and {@code CheckpointHandles} hands the files
 *       to Flink, which deletes each when no retained checkpoint lists it.
 * </ol>
 *
 * <p>{@code RestoredCheckpoint} reads them again. {@code CanonicalSavepoint} writes the format that
 * every backend reads.
 */
@NullMarked
package io.flinkgpu.state.checkpoint;

import org.jspecify.annotations.NullMarked;

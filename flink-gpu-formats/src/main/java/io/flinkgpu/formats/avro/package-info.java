/**
 * Flink's {@code avro} and {@code avro-confluent} formats on the GPU.
 *
 * <p>Nothing here links to Avro or to those formats. They come with a job or in {@code lib}, and
 * their SQL jars relocate Avro, so they are reached by name and their schemas as JSON.
 */
@NullMarked
package io.flinkgpu.formats.avro;

import org.jspecify.annotations.NullMarked;

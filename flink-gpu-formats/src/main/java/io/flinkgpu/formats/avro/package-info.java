/**
 * Flink's {@code avro} and {@code avro-confluent} formats on the GPU. Start with {@link
 * io.flinkgpu.formats.avro.AvroMessageFormat}. As in Avro's specification, the "writer's schema" is
 * the one with which a message was written, and the "reader's schema" is the one that the job
 * expects.
 *
 * <p>No class here links against Avro or Flink's Avro formats. Those come with a job or in {@code
 * lib}, and their SQL jars relocate Avro. So their classes are reached by name, and their schemas
 * are read as JSON.
 */
@NullMarked
package io.flinkgpu.formats.avro;

import org.jspecify.annotations.NullMarked;

/** Links the code that uses Kafka's classes with the connector that a job has. */
@NullMarked
package io.flinkgpu.kafka.link;

import org.jspecify.annotations.NullMarked;

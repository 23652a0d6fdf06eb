/**
 * Lets the code that uses Kafka's classes run against whichever Kafka connector a job has. Start
 * with {@link io.flinkgpu.kafka.link.ConnectorLoader}.
 */
@NullMarked
package io.flinkgpu.kafka.link;

import org.jspecify.annotations.NullMarked;

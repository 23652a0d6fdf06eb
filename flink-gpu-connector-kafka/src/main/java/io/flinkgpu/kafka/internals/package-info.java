/**
 * All access to the private members of Kafka's client. The classes here are defined by {@link
 * io.flinkgpu.kafka.link.ConnectorLoader}, since they use Kafka's classes.
 */
@NullMarked
package io.flinkgpu.kafka.internals;

import org.jspecify.annotations.NullMarked;

/** Reads and writes Kafka topics of JSON. */
@NullMarked
package io.flinkgpu.kafka;

import org.jspecify.annotations.NullMarked;

/**
 * Gets records from Kafka with no object for each: straight from the brokers into pinned memory,
 * and through the stock consumer for whatever is out of the ordinary.
 */
@NullMarked
package io.flinkgpu.kafka.source.fetch;

import org.jspecify.annotations.NullMarked;

/** What all formats share: batches of messages, and the driving of decode and encode kernels. */
@NullMarked
package io.flinkgpu.kafka.format;

import org.jspecify.annotations.NullMarked;

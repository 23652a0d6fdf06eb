/** What the source hands to a format, and what it gets back. */
@NullMarked
package io.flinkgpu.kafka.format;

import org.jspecify.annotations.NullMarked;

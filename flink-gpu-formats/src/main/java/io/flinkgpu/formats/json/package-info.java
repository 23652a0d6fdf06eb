/**
 * Flink's {@code json} format on the GPU: by kernel where that is sure to equal Flink, and else by
 * Flink's own code.
 */
@NullMarked
package io.flinkgpu.formats.json;

import org.jspecify.annotations.NullMarked;

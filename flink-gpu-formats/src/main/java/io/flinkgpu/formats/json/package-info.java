/**
 * Flink's {@code json} format on the GPU. Start with {@link
 * io.flinkgpu.formats.json.JsonMessageFormat}.
 */
@NullMarked
package io.flinkgpu.formats.json;

import org.jspecify.annotations.NullMarked;

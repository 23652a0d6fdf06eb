/**
 * Flink's {@code csv} format on the GPU. Start with {@link
 * io.flinkgpu.formats.csv.CsvMessageFormat}.
 */
@NullMarked
package io.flinkgpu.formats.csv;

import org.jspecify.annotations.NullMarked;

/**
 * What the commands and the benchmarks share: their options, files, tables of text and error
 * output.
 */
@NullMarked
package io.flinkgpu.tools.common;

import org.jspecify.annotations.NullMarked;

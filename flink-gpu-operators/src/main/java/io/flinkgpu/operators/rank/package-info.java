/** Top-N and deduplication, with and without windows. */
@NullMarked
package io.flinkgpu.operators.rank;

import org.jspecify.annotations.NullMarked;

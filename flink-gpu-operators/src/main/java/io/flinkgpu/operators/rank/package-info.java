/**
 * Top-N and deduplication, with and without windows. Read {@link io.flinkgpu.operators.rank.TopN}
 * first, and then {@link io.flinkgpu.operators.rank.RankOperator}.
 */
@NullMarked
package io.flinkgpu.operators.rank;

import org.jspecify.annotations.NullMarked;

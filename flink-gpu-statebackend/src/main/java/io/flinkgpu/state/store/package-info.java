/**
 * Stores table state in Flink's keyed state, as pieces of one key group each, and defines their
 * formats. Read {@link io.flinkgpu.state.store.PieceStore} first.
 */
@NullMarked
package io.flinkgpu.state.store;

import org.jspecify.annotations.NullMarked;

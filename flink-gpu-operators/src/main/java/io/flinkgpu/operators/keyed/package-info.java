/**
 * What the operators behind a shuffle share: the layout of their rows, their state, and changelogs.
 */
@NullMarked
package io.flinkgpu.operators.keyed;

import org.jspecify.annotations.NullMarked;

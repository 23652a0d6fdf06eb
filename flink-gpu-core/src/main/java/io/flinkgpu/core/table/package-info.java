/** Tables, their layout in memory and their form on the wire. */
@NullMarked
package io.flinkgpu.core.table;

import org.jspecify.annotations.NullMarked;

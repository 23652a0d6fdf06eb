/**
 * What all operators build on, and those that need no shuffle: they filter, project, repeat and
 * convert tables, call functions, and make watermarks.
 */
@NullMarked
package io.flinkgpu.operators.runtime;

import org.jspecify.annotations.NullMarked;

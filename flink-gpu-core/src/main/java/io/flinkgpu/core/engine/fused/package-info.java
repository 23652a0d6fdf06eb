/**
 * Evaluates all the expressions of a step in one kernel launch, with the JVM's results where cuDF's
 * own operations differ from them; and gathers all the columns of a table in two.
 */
@NullMarked
package io.flinkgpu.core.engine.fused;

import org.jspecify.annotations.NullMarked;

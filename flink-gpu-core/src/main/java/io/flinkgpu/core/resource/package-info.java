/**
 * Ownership of native memory: a {@link io.flinkgpu.core.resource.Resource} is closed by whoever
 * holds it, often through a {@link io.flinkgpu.core.resource.Scope}.
 */
@NullMarked
package io.flinkgpu.core.resource;

import org.jspecify.annotations.NullMarked;

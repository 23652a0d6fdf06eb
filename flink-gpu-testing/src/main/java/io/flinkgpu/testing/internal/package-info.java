/**
 * Fixtures that the project's own tests share, which are not API. Start with {@link
 * io.flinkgpu.testing.internal.RunningJob}.
 */
@NullMarked
package io.flinkgpu.testing.internal;

import org.jspecify.annotations.NullMarked;

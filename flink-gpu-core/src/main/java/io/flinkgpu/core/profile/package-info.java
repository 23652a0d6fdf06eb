/**
 * Measures where the threads of a job spend their time, by operator and {@link
 * io.flinkgpu.core.profile.Stage}. Start with {@link io.flinkgpu.core.profile.StageClock}.
 */
@NullMarked
package io.flinkgpu.core.profile;

import org.jspecify.annotations.NullMarked;

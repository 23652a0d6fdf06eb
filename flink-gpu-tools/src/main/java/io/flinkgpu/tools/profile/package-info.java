/**
 * Turns the stage metrics of a job into a profile, and finds the job's bottleneck in it. Read
 * {@link io.flinkgpu.tools.profile.JobProfile} first.
 */
@NullMarked
package io.flinkgpu.tools.profile;

import org.jspecify.annotations.NullMarked;

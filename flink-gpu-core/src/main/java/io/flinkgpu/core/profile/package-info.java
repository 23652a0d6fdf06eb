/** Counts where the threads of a job spend their time. */
@NullMarked
package io.flinkgpu.core.profile;

import org.jspecify.annotations.NullMarked;

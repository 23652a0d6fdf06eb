/** Says from the stages of a job what limits it. */
@NullMarked
package io.flinkgpu.tools.profile;

import org.jspecify.annotations.NullMarked;

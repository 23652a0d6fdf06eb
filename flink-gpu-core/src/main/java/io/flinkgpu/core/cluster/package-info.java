/** What a job needs of the cluster around it, and gives back to it. */
@NullMarked
package io.flinkgpu.core.cluster;

import org.jspecify.annotations.NullMarked;

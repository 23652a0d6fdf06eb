/**
 * The integration with the Flink cluster around a job: the choice of a GPU, checks of the job's
 * jars, a TaskManager's GPU metrics, and the reading of a savepoint's metadata. The classes are
 * independent of each other. Start with {@link io.flinkgpu.core.cluster.EngineMonitor}.
 */
@NullMarked
package io.flinkgpu.core.cluster;

import org.jspecify.annotations.NullMarked;

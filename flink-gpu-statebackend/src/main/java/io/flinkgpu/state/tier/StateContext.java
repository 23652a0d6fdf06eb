package io.flinkgpu.state.tier;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.runtime.TaskRuntime;
import java.nio.file.Path;
import org.apache.flink.annotation.Internal;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;

/**
 * What a subtask's table state needs from its operator.
 *
 * @param backend the operator's keyed backend, whose keys are the representatives of key groups
 * @param keyGroups the number of key groups of the whole operator
 * @param spillFolder a folder on a local disk, which outlives the task
 * @param checkpointing whether the job takes periodic checkpoints
 */
@Internal
public record StateContext(
        TaskRuntime runtime,
        CheckpointableKeyedStateBackend<Integer> backend,
        int keyGroups,
        MetricGroup metrics,
        Path spillFolder,
        boolean checkpointing) {
    public Engine engine() {
        return runtime.engine();
    }
}

package io.flinkgpu.tools.profile;

import io.flinkgpu.core.profile.Stage;
import org.apache.flink.annotation.Internal;

/**
 * How long a subtask's thread was in one stage of one operator.
 *
 * @param thread the same for the operators that share one, and for all their subtasks
 * @param operator unique within the job
 */
@Internal
public record StageTime(String thread, String operator, int subtask, Stage stage, long millis) {}

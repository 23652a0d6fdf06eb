package io.flinkgpu.tools.profile;

import io.flinkgpu.core.profile.Stage;
import org.apache.flink.annotation.Internal;

/**
 * How long a subtask's thread was in one stage of one operator.
 *
 * @param thread a name such as {@code task 1}, which chained operators and all their subtasks share
 * @param operator the operator's name, made unique within the job
 */
@Internal
public record StageTime(String thread, String operator, int subtask, Stage stage, long millis) {}

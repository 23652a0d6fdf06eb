package io.flinkgpu.core.cluster;

import io.flinkgpu.core.GpuOptions;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import org.apache.flink.annotation.Internal;
import org.apache.flink.api.common.JobExecutionResult;
import org.apache.flink.configuration.StateRecoveryOptions;
import org.apache.flink.core.execution.JobClient;
import org.apache.flink.core.execution.JobListener;
import org.apache.flink.runtime.checkpoint.OperatorState;
import org.apache.flink.streaming.api.environment.StreamExecutionEnvironment;
import org.apache.flink.util.ExceptionUtils;
import org.apache.flink.util.FlinkRuntimeException;
import org.jspecify.annotations.Nullable;

/**
 * Explains a restore that Flink has rejected because no operator of the job takes some state.
 * Flink's error gives only the operator's id, which is a hash of its uid. This listener runs in the
 * job's client, looks the id up in the savepoint, and throws an error that names the operator.
 */
@Internal
public final class DroppedStateReport implements JobListener {

    private static final Pattern REFUSAL =
            Pattern.compile(
                    "Failed to rollback to checkpoint/savepoint (.+?)\\. Cannot map"
                            + " checkpoint/savepoint state for operator (\\p{XDigit}{32})");

    private DroppedStateReport() {}

    public static void addTo(StreamExecutionEnvironment env) {
        if (env.getJobListeners().stream().noneMatch(DroppedStateReport.class::isInstance)) {
            env.getJobListeners().add(new DroppedStateReport());
        }
    }

    @Override
    public void onJobSubmitted(@Nullable JobClient client, @Nullable Throwable failure) {
        explain(failure);
    }

    /** Handles the adaptive scheduler, which restores only after the job has been submitted. */
    @Override
    public void onJobExecuted(@Nullable JobExecutionResult result, @Nullable Throwable failure) {
        explain(failure);
    }

    private static void explain(@Nullable Throwable failure) {
        // Search the whole stack trace, since a remote cluster's causes may arrive only as text
        // within a message.
        Matcher refusal =
                REFUSAL.matcher(failure == null ? "" : ExceptionUtils.stringifyException(failure));
        if (!refusal.find()) {
            return;
        }
        for (OperatorState state :
                SavepointMetadata.operatorsIn(refusal.group(1)).orElse(List.of())) {
            if (state.getOperatorID().toHexString().equals(refusal.group(2))) {
                throw new FlinkRuntimeException(
                        String.format(
                                "The restore would drop the state of the operator '%s'%s, which %s"
                                    + " holds and this job does not have. A GPU operator and a"
                                    + " stock one cannot take each other's state. Run the job with"
                                    + " the %s and %s that wrote the savepoint, or give that state"
                                    + " up with %s.",
                                state.getOperatorName().orElse(refusal.group(2)),
                                state.getOperatorUid().map(uid -> " (uid " + uid + ")").orElse(""),
                                refusal.group(1),
                                GpuOptions.ENABLED.key(),
                                GpuOptions.SQL_PLAN_VERSION.key(),
                                StateRecoveryOptions.SAVEPOINT_IGNORE_UNCLAIMED_STATE.key()),
                        failure);
            }
        }
    }
}

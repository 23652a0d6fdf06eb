package io.flinkgpu.operators.shuffle;

import io.flinkgpu.core.internals.RuntimeMembers;
import org.apache.flink.runtime.io.network.api.writer.ResultPartitionWriter;
import org.apache.flink.runtime.io.network.partition.PipelinedResultPartition;
import org.apache.flink.runtime.io.network.partition.ResultSubpartition;
import org.apache.flink.runtime.metrics.TimerGauge;

/**
 * Makes a shuffle's sender wait until its receivers have restored their state and started to read.
 *
 * <p>Before that, a receiver has no {@link HandOverInbox} to apply back pressure. The sender would
 * find every batch quick, and fill Flink's network buffers with ever larger ones. The first
 * checkpoint barrier would then queue behind all of them.
 */
final class ReceiverStartup {
    private static final long POLL_MILLIS = 2;

    private ReceiverStartup() {}

    /**
     * Waits until each receiver has requested its subpartition, which a task does after it has
     * opened its operators. It does not wait for a blocking exchange, whose receivers start later.
     */
    static void await(ResultPartitionWriter output, TimerGauge backPressure)
            throws InterruptedException {
        if (!(output instanceof PipelinedResultPartition partition)) {
            return;
        }
        backPressure.markStart();
        try {
            for (ResultSubpartition subpartition : partition.getAllPartitions()) {
                while (RuntimeMembers.SUBPARTITION_READER.find(subpartition).isEmpty()
                        && !partition.isReleased()) {
                    Thread.sleep(POLL_MILLIS);
                }
            }
        } finally {
            backPressure.markEnd();
        }
    }
}

package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import org.apache.flink.annotation.Internal;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.SimpleCounter;
import org.apache.flink.metrics.groups.OperatorIOMetricGroup;
import org.apache.flink.metrics.groups.OperatorMetricGroup;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.streaming.api.graph.StreamConfig;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.CountingOutput;
import org.apache.flink.streaming.api.operators.Output;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.tasks.WatermarkGaugeExposingOutput;

/**
 * Makes Flink's {@code numRecordsIn} and {@code numRecordsOut} count rows. Flink counts a table as
 * one record, so this adds the table's number of rows minus one.
 */
@Internal
public final class RowCountMetrics {
    private final OperatorIOMetricGroup operator;

    /**
     * Corrects the task's {@code numRecordsOut}, which has counters of its own. The task's {@code
     * numRecordsIn} needs no correction, since it is that of its first operator.
     */
    private final Counter leavingTask = new SimpleCounter();

    public RowCountMetrics(OperatorMetricGroup metrics, Environment task, StreamConfig config) {
        operator = metrics.getIOMetricGroup();
        if (config
                .getOperatorNonChainedOutputs(task.getUserCodeClassLoader().asClassLoader())
                .stream()
                .anyMatch(output -> output.getOutputTag() == null)) {
            task.getMetricGroup().getIOMetricGroup().reuseRecordsOutputCounter(leavingTask);
        }
    }

    public static RowCountMetrics of(AbstractStreamOperator<?> operator) {
        return new RowCountMetrics(
                operator.getMetricGroup(),
                operator.getContainingTask().getEnvironment(),
                operator.getOperatorConfig());
    }

    public void received(Object element) {
        operator.getNumRecordsInCounter().inc(rowsOf(element) - 1);
    }

    public void emitted(Object element) {
        operator.getNumRecordsOutCounter().inc(rowsOf(element) - 1);
        leavingTask.inc(rowsOf(element) - 1);
    }

    /** Wraps an operator's output, so that it calls {@link #emitted} for each element. */
    <T> Output<StreamRecord<T>> counting(Output<StreamRecord<T>> output) {
        return new CountingOutput<>(
                (WatermarkGaugeExposingOutput<StreamRecord<T>>) output, new SimpleCounter()) {
            @Override
            public void collect(StreamRecord<T> record) {
                Object element = record.getValue();
                super.collect(record);
                emitted(element);
            }
        };
    }

    private static int rowsOf(Object element) {
        if (element instanceof KeyedPiece piece) {
            return piece.rows();
        }
        return element instanceof GpuTable table ? table.rowCount() : 1;
    }
}

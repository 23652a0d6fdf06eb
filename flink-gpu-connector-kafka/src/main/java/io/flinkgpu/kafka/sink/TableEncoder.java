package io.flinkgpu.kafka.sink;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.JobOptions;
import io.flinkgpu.core.TaskRuntime;
import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.kafka.format.EncodeKernel;
import io.flinkgpu.operators.runtime.RowMaker;
import org.apache.flink.metrics.MetricGroup;
import org.apache.flink.runtime.execution.Environment;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/** Encodes each table on its way to the sink, where the engine has kernels and room. */
final class TableEncoder implements RowMaker {
    private static final long serialVersionUID = 1L;

    /** The text of a full batch is often a few times its columns, and still takes one launch. */
    private static final int BATCHES_OF_MESSAGES = 4;

    private final JobOptions options;
    private final RowType schema;
    private final @Nullable MessagePart key;
    private final MessagePart value;

    private transient @Nullable Engine engine;
    private transient long maxBytes;
    private transient @Nullable EncodeKernel keyKernel;
    private transient @Nullable EncodeKernel valueKernel;

    TableEncoder(JobOptions options, RowType schema, @Nullable MessagePart key, MessagePart value) {
        this.options = options;
        this.schema = schema;
        this.key = key;
        this.value = value;
    }

    @Override
    public void open(Environment task, MetricGroup metrics) {
        TaskRuntime runtime = TaskRuntime.open(options, task, metrics);
        engine = runtime.engine();
        maxBytes = (long) BATCHES_OF_MESSAGES * runtime.limits().maxBytes();
        engine.kernels()
                .ifPresent(
                        device -> {
                            keyKernel = key == null ? null : kernelOf(key, device);
                            valueKernel = kernelOf(value, device);
                        });
    }

    private @Nullable EncodeKernel kernelOf(MessagePart part, KernelDevice device) {
        return part.writerFor(schema)
                .map(writer -> new EncodeKernel(device, writer, part.columns()))
                .orElse(null);
    }

    @Override
    public Rows of(GpuTable table, Scope scope) {
        TableMessages keys = encode(keyKernel, table, scope);
        TableMessages values = encode(valueKernel, table, scope);
        return (columns, index, kind) -> new EncodedRow(columns, index, kind, keys, values);
    }

    private @Nullable TableMessages encode(
            @Nullable EncodeKernel kernel, GpuTable table, Scope scope) {
        if (kernel == null || table.rowCount() == 0) {
            return null;
        }
        return scope.own(new TableMessages(requireNonNull(engine), kernel, table, maxBytes));
    }
}

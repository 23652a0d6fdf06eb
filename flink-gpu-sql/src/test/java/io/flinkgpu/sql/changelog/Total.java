package io.flinkgpu.sql.changelog;

import io.flinkgpu.core.function.DeclaredFunction;
import io.flinkgpu.core.function.PendingResult;
import io.flinkgpu.core.function.Signature;
import io.flinkgpu.core.runtime.TaskRuntime;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.operators.api.GpuAggregateFunction;
import org.apache.flink.api.common.functions.RuntimeContext;
import org.apache.flink.table.functions.AggregateFunction;

/**
 * A user-defined aggregate that sums non-null INTs. Its windows have the same state as those of a
 * Python aggregate, without the cost of starting a Python worker for each task.
 */
public final class Total extends AggregateFunction<Long, Total.Sum>
        implements GpuAggregateFunction {
    private static final long serialVersionUID = 1L;

    /** Stock Flink's accumulator. */
    public static final class Sum {
        public long value;
    }

    @Override
    public Sum createAccumulator() {
        return new Sum();
    }

    public void accumulate(Sum sum, Integer n) {
        sum.value += n;
    }

    public void merge(Sum sum, Iterable<Sum> others) {
        others.forEach(other -> sum.value += other.value);
    }

    @Override
    public Long getValue(Sum sum) {
        return sum.value;
    }

    @Override
    public DeclaredFunction overBatches() {
        return new OverBatches();
    }

    private record OverBatches() implements DeclaredFunction {
        @Override
        public Signature signature() {
            return Signature.ofValue("total", "n INT", "BIGINT");
        }

        @Override
        public String description() {
            return "Java, on the host";
        }

        @Override
        public boolean isDeterministic() {
            return true;
        }

        @Override
        public Instance open(RuntimeContext context, TaskRuntime runtime) {
            return new Instance() {
                @Override
                public PendingResult call(GpuTable arguments) {
                    int[] groups = runtime.engine().download(arguments, 0).toInts();
                    int[] values = runtime.engine().download(arguments, 1).toInts();
                    long[] sums = new long[groups[groups.length - 1] + 1];
                    for (int row = 0; row < groups.length; row++) {
                        sums[groups[row]] += values[row];
                    }
                    return PendingResult.of(HostTable.of(HostColumn.ofLongs(sums)));
                }

                @Override
                public void close() {}
            };
        }
    }
}

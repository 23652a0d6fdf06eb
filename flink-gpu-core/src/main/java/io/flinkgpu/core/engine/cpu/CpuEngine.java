package io.flinkgpu.core.engine.cpu;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.HostBuffer;
import io.flinkgpu.core.memory.MemoryUse;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.stream.IntStream;
import org.apache.arrow.memory.ArrowBuf;
import org.apache.arrow.memory.BufferAllocator;
import org.apache.arrow.memory.RootAllocator;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.types.logical.LogicalType;
import org.jspecify.annotations.Nullable;

/** Computes row by row, and keeps its tables in Arrow vectors. */
@Internal
public final class CpuEngine implements Engine {
    private final BufferAllocator root = new RootAllocator();
    private final BufferAllocator tables = root.newChildAllocator("tables", 0, Long.MAX_VALUE);
    private final BufferAllocator buffers = root.newChildAllocator("buffers", 0, Long.MAX_VALUE);

    @Override
    public String name() {
        return "cpu";
    }

    @Override
    public GpuTable load(GpuTable table) {
        return table instanceof CpuTable ? table.retain() : new CpuTable(table.toHost(), tables);
    }

    @Override
    public GpuTable select(GpuTable table, List<List<Integer>> paths) {
        return load(view(table).select(paths));
    }

    @Override
    public GpuTable zip(List<? extends GpuTable> parts) {
        return tableOf(
                parts.get(0).rowCount(),
                parts.stream().flatMap(part -> view(part).columns().stream()).toList());
    }

    @Override
    public GpuTable evaluate(GpuTable table, List<Expr> expressions) {
        RowEvaluator evaluator = new RowEvaluator(view(table));
        return tableOf(table.rowCount(), expressions.stream().map(evaluator::evaluateAll).toList());
    }

    @Override
    public GpuTable filter(GpuTable table, Expr predicate) {
        RowEvaluator evaluator = new RowEvaluator(view(table));
        return rowsOf(
                table,
                IntStream.range(0, table.rowCount())
                        .filter(row -> evaluator.isTrue(predicate, row)));
    }

    @Override
    public GpuTable gather(GpuTable table, GpuTable indexes) {
        return rowsOf(
                table, IntStream.range(0, indexes.rowCount()).map(view(indexes).column(0)::getInt));
    }

    @Override
    public GpuTable concatenate(List<? extends GpuTable> parts) {
        return load(HostTable.concatenate(parts.stream().map(CpuEngine::view).toList()));
    }

    @Override
    public GpuTable aggregate(GpuTable table, List<Reduction> reductions) {
        HostTable input = view(table);
        int keyCount = input.columns().size() - reductions.size();
        Map<GenericRowData, GenericRowData> groups = new LinkedHashMap<>();
        for (int index = 0; index < input.rowCount(); index++) {
            GenericRowData row = input.row(index);
            GenericRowData key =
                    GenericRowData.of(
                            IntStream.range(0, keyCount).mapToObj(row::getField).toArray());
            GenericRowData group = groups.putIfAbsent(key, row);
            for (int column = keyCount; group != null && column < row.getArity(); column++) {
                group.setField(
                        column,
                        reduce(
                                reductions.get(column - keyCount),
                                input.schema().getTypeAt(column),
                                group.getField(column),
                                row.getField(column)));
            }
        }
        return load(HostTable.of(input.schema(), List.copyOf(groups.values())));
    }

    private static @Nullable Object reduce(
            Reduction reduction, LogicalType type, @Nullable Object soFar, @Nullable Object next) {
        if (soFar == null || next == null) {
            return soFar == null ? next : soFar;
        }
        return switch (reduction) {
            case SUM -> Scalars.arithmetic(Op.ADD, soFar, next, type);
            case MIN -> Scalars.compare(Op.LESS, next, soFar) ? next : soFar;
            case MAX -> Scalars.compare(Op.GREATER, next, soFar) ? next : soFar;
        };
    }

    @Override
    public HostBuffer allocateHost(int bytes) {
        ArrowBuf buffer = buffers.buffer(bytes);
        return new HostBuffer(buffer.memoryAddress(), buffer.nioBuffer(0, bytes), buffer::close);
    }

    @Override
    public Optional<KernelDevice> kernels() {
        return Optional.empty();
    }

    @Override
    public MemoryUse memoryUse() {
        return new MemoryUse(
                tables.getAllocatedMemory(),
                buffers.getAllocatedMemory(),
                tables.getPeakMemoryAllocation(),
                buffers.getPeakMemoryAllocation(),
                0);
    }

    private GpuTable rowsOf(GpuTable table, IntStream rows) {
        HostColumn all = view(table).asColumn();
        ColumnBuilder result = new ColumnBuilder(table.schema());
        rows.forEachOrdered(row -> result.appendRange(all, row, row + 1));
        return load(HostTable.ofFields(result.build()));
    }

    private GpuTable tableOf(int rows, List<HostColumn> columns) {
        return load(HostTable.of(rows, columns));
    }

    private static HostTable view(GpuTable table) {
        return table instanceof CpuTable own ? own.view() : table.toHost();
    }
}

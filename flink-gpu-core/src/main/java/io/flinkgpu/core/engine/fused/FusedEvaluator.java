package io.flinkgpu.core.engine.fused;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.kernel.DeviceBuffer;
import io.flinkgpu.core.kernel.DeviceColumn;
import io.flinkgpu.core.kernel.DeviceLayout;
import io.flinkgpu.core.kernel.Kernel;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Layout;
import io.flinkgpu.core.table.Schemas;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.function.Function;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * {@link Engine#evaluate} by kernel. Plain columns are shared, and all results of fixed width come
 * from one launch. For a result of variable size, the kernel only picks among the columns and
 * constants that the expression can give, and a gather copies the picks.
 */
@Internal
public final class FusedEvaluator {
    private static final Kernel EVALUATE =
            new Kernel(FusedEvaluator.class, "expression", "evaluate");

    /** The size of a Value in expression.cu. */
    private static final int STACK_SLOT_BYTES = 24;

    private final KernelDevice device;
    private final Engine engine;

    public FusedEvaluator(KernelDevice device, Engine engine) {
        this.device = device;
        this.engine = engine;
    }

    public GpuTable evaluate(GpuTable table, List<Expr> expressions) {
        RowType schema = Schemas.of(ExprTrees.types(expressions));
        if (table.rowCount() == 0) {
            return engine.load(HostTable.of(schema, List.of()));
        } else if (expressions.isEmpty()) {
            return engine.select(table, List.of());
        }
        try (Scope scope = new Scope()) {
            GpuTable input = scope.own(engine.load(table));
            // What the kernel computes, and how each result follows from that.
            List<Expr> computed = new ArrayList<>();

            List<Function<GpuTable, GpuTable>> columns = new ArrayList<>();
            for (Expr expression : expressions) {
                if (expression instanceof Expr.Column column) {
                    columns.add(results -> engine.select(input, List.of(column.path())));
                } else if (Layout.of(expression.type()).width() > 0) {
                    List<List<Integer>> path = pathOf(expression, computed);
                    columns.add(results -> engine.select(results, path));
                } else {
                    Candidates candidates = new Candidates(input, expression.type());
                    List<List<Integer>> path = pathOf(candidates.indexOf(expression), computed);
                    columns.add(
                            results -> candidates.gather(scope.own(engine.select(results, path))));
                }
            }
            GpuTable results = computed.isEmpty() ? input : scope.own(run(input, computed));
            return engine.zip(
                    columns.stream().map(column -> scope.own(column.apply(results))).toList());
        }
    }

    private static List<List<Integer>> pathOf(Expr expression, List<Expr> computed) {
        if (!computed.contains(expression)) {
            computed.add(expression);
        }
        return List.of(List.of(computed.indexOf(expression)));
    }

    private GpuTable run(GpuTable input, List<Expr> expressions) {
        int rows = input.rowCount();
        int count = expressions.size();
        // The status is the failed instruction plus one, and then each result's count of NULLs.
        int statusBytes = Long.BYTES + count * Integer.BYTES;
        DeviceLayout layout = new DeviceLayout();
        layout.reserve(statusBytes);
        long[] validity =
                expressions.stream()
                        .mapToLong(each -> layout.reserve(Layout.bitmapBytes(rows)))
                        .toArray();
        long zeroed = layout.size();
        long[] sizes =
                expressions.stream()
                        .mapToLong(each -> (long) rows * Layout.of(each.type()).width())
                        .toArray();
        long[] data = Arrays.stream(sizes).map(layout::reserve).toArray();

        try (Scope scope = new Scope()) {
            DeviceBuffer output = scope.own(device.allocate(layout.size()));
            long base = output.address();
            Program program = new Program(device.columns(input, scope));
            for (int index = 0; index < count; index++) {
                program.store(
                        expressions.get(index),
                        base + data[index],
                        base + validity[index],
                        base + Long.BYTES + (long) index * Integer.BYTES);
            }
            DeviceBuffer code = scope.own(device.upload(program.toBytes()));
            DeviceBuffer stack =
                    scope.own(device.allocate((long) rows * program.maxDepth() * STACK_SLOT_BYTES));
            device.zero(base, zeroed);
            device.launch(
                    EVALUATE, rows, code.address(), program.length(), rows, stack.address(), base);

            ByteBuffer status = device.read(base, statusBytes);
            long failure = status.getLong();
            if (failure != 0) {
                throw program.callAt((int) failure - 1).divisionFailed();
            }
            List<DeviceColumn> columns = new ArrayList<>();
            for (int index = 0; index < count; index++) {
                columns.add(
                        new DeviceColumn(
                                expressions.get(index).type(),
                                rows,
                                status.getInt(),
                                base + validity[index],
                                0,
                                base + data[index],
                                sizes[index],
                                List.of()));
            }
            return device.adopt(
                    Schemas.of(ExprTrees.types(expressions)), rows, columns, List.of(output));
        }
    }

    /** The values that one result is picked from: whole columns first, and then the constants. */
    private final class Candidates {
        private final GpuTable input;
        private final List<List<Integer>> paths = new ArrayList<>();
        private final ColumnBuilder constants;

        Candidates(GpuTable input, LogicalType type) {
            this.input = input;
            this.constants = new ColumnBuilder(type);
        }

        /** The position of each row's pick among the candidates. */
        Expr indexOf(Expr expression) {
            leaves(expression)
                    .filter(Expr.Column.class::isInstance)
                    .map(leaf -> ((Expr.Column) leaf).path())
                    .distinct()
                    .forEach(paths::add);
            return position(expression);
        }

        private Stream<Expr> leaves(Expr expression) {
            if (expression instanceof Expr.Case choice) {
                return Stream.concat(leaves(choice.then()), leaves(choice.otherwise()));
            }
            return expression instanceof Expr.Call cast
                    ? leaves(cast.argument(0))
                    : Stream.of(expression);
        }

        private Expr position(Expr expression) {
            if (expression instanceof Expr.Case choice) {
                return new Expr.Case(
                        choice.condition(), position(choice.then()), position(choice.otherwise()));
            } else if (expression instanceof Expr.Call cast) {
                // Only a cast gives a variable size, and between such types it changes no byte.
                return position(cast.argument(0));
            } else if (expression instanceof Expr.Column column) {
                int start = Math.multiplyExact(paths.indexOf(column.path()), input.rowCount());
                return Exprs.call(
                        Op.ADD,
                        Exprs.INT,
                        Exprs.call(Op.ROW_INDEX, Exprs.INT),
                        Exprs.literal(start));
            }
            constants.append(((Expr.Literal) expression).internalValue());
            return Exprs.literal(
                    Math.multiplyExact(paths.size(), input.rowCount()) + constants.rows() - 1);
        }

        GpuTable gather(GpuTable positions) {
            try (Scope scope = new Scope()) {
                // An empty part leads, since the result takes the type of the first.
                List<GpuTable> parts = new ArrayList<>();
                HostTable values = HostTable.of(constants.build());
                parts.add(values.slice(0, 0));
                paths.forEach(path -> parts.add(scope.own(engine.select(input, List.of(path)))));
                parts.add(values);
                return engine.gather(scope.own(engine.concatenate(parts)), positions);
            }
        }
    }
}

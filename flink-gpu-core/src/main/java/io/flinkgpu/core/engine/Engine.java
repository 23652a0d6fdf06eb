package io.flinkgpu.core.engine;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.kernel.Device;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.EngineMemory;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;

/**
 * Runs whole-table primitives. A process has at most one engine of each kind, and all its threads
 * share it; see {@code Engines}.
 *
 * <p>Each method takes and returns tables of this engine or on the heap. A result is on the heap
 * where the device had no room for it, so no caller handles a lack of memory. Columns are known by
 * position, so the names of a result's columns are unspecified. On the GPU a call costs about the
 * same for a thousand rows as for a million: call once a batch, never once a key.
 */
@Internal
public interface Engine {

    /** The engine's value of {@code gpu.engine}. */
    String name();

    /** The table in this engine's memory. */
    GpuTable load(GpuTable table);

    /** The columns or nested fields at these paths of field indexes. */
    GpuTable select(GpuTable table, List<List<Integer>> paths);

    /** One column of a table, on the heap. */
    default HostColumn download(GpuTable table, int column) {
        try (GpuTable selected = select(table, List.of(List.of(column)))) {
            return selected.toHost().column(0);
        }
    }

    /** Some columns in the host's memory, as by {@link GpuTable#lend}. */
    default HostTable lend(GpuTable table, Scope scope, int... columns) {
        return scope.own(select(table, Arrays.stream(columns).mapToObj(List::of).toList()))
                .lend(scope);
    }

    /** The values of a BIGINT column without NULLs. */
    default long[] longs(GpuTable table, int column) {
        try (Scope scope = new Scope()) {
            return lend(table, scope, column).column(0).toLongs();
        }
    }

    /** The same for an INT column. */
    default int[] ints(GpuTable table, int column) {
        try (Scope scope = new Scope()) {
            return lend(table, scope, column).column(0).toInts();
        }
    }

    /** The columns of one or more tables with equally many rows, side by side. */
    GpuTable zip(List<? extends GpuTable> tables);

    /** The elements of the one ARRAY column in order, or the key and value ROWs of a MAP column. */
    GpuTable elements(GpuTable lists);

    /** The same lists, as a column of this type, with as many other {@link #elements}. */
    GpuTable withElements(GpuTable lists, GpuTable elements, LogicalType type);

    /** One or more columns as the fields of one ROW column. */
    GpuTable asRows(GpuTable fields);

    /**
     * One column for each expression, which has no {@link Op#NOW} and nothing that {@link
     * ExprTrees#needsOperator}.
     *
     * @throws ArithmeticException if an exact number is divided by zero
     * @throws IllegalArgumentException if Flink fails for another reason, as in a CAST
     */
    GpuTable evaluate(GpuTable table, List<Expr> expressions);

    /** The rows for which the predicate is TRUE, in order. */
    GpuTable filter(GpuTable table, Expr predicate);

    /** The rows at the indexes in the one INT column of {@code indexes}, which are all in range. */
    GpuTable gather(GpuTable table, GpuTable indexes);

    /**
     * The rows at these indexes among those of one or more tables with the same column types, which
     * are counted one table after another. A negative index gives a row of NULLs.
     */
    GpuTable gather(List<? extends GpuTable> tables, int[] indexes);

    default GpuTable gather(GpuTable table, int[] indexes) {
        return gather(List.of(table), indexes);
    }

    /** The rows of one or more tables with the same column types, in order. */
    GpuTable concatenate(List<? extends GpuTable> tables);

    /**
     * One row, in no particular order, for each distinct value of the leading columns. Each of the
     * last {@code reductions.size()} columns is reduced, and keeps its type.
     *
     * <p>There is at least one key column, and none is nested or floating-point. NULL is a key like
     * any other.
     */
    GpuTable aggregate(GpuTable table, List<Reduction> reductions);

    /**
     * A number for each row, as one INT column, that it shares with just the rows that equal it.
     * The numbers run from 0 without gaps. There is at least one column. NULL equals NULL; whether
     * -0.0 equals 0.0 is unspecified.
     */
    GpuTable groups(GpuTable table);

    /**
     * The rows' indexes, as one INT column, in the order of all columns. None is nested or
     * floating-point, and text is ordered by its bytes. Equal rows come in any order.
     */
    GpuTable sortOrder(GpuTable table, List<Direction> directions);

    /** The same with all columns ascending. */
    default GpuTable sortOrder(GpuTable table) {
        return sortOrder(
                table, Collections.nCopies(table.schema().getFieldCount(), Direction.ASCENDING));
    }

    /** Returns the engine's host and shared buffers, and the guard of its device memory. */
    EngineMemory memory();

    /**
     * Returns the raw memory in which the tables lie. Allocate there only within the guard's work.
     */
    Device device();

    /** Returns the device as a place to launch our own kernels. The cpu engine has none. */
    Optional<KernelDevice> kernels();

    EngineFaults faults();

    EngineMetrics metrics();
}

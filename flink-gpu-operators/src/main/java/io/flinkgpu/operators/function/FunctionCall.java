package io.flinkgpu.operators.function;

import static org.apache.flink.util.Preconditions.checkArgument;
import static org.apache.flink.util.Preconditions.checkState;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.table.FoundRows;
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.KeySet;
import io.flinkgpu.state.tier.StateContext;
import java.io.Serializable;
import java.util.LongSummaryStatistics;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * One call of a {@code KeyedGpuFunction}: its input batch, access to the state of that batch's
 * keys, and the tables that the function creates.
 *
 * <p>{@link FunctionOperator} creates one for each batch, and closes it when the function has
 * returned. That frees every table that was passed to {@link #own}. It may be used only on the
 * task's thread, which {@link #engine} enforces.
 */
@Internal
public final class FunctionCall implements Resource {
    /** The user's function, adapted to tables. */
    public interface Body extends Serializable {
        /**
         * Returns a table of the result columns followed by the event time, or null for no rows.
         * The call owns the table.
         */
        @Nullable GpuTable run(FunctionCall call) throws Exception;
    }

    private final Engine engine;
    private final FunctionState declared;
    private final IndexedState state;
    private final int keyGroups;
    private final long now;
    private final RowType inputColumns;
    private final GpuTable input;
    private final LongSummaryStatistics eventTimes;
    private final Scope owned = new Scope();
    private final Thread thread = Thread.currentThread();

    /** The keys of the input batch; null until the state is first accessed. */
    private @Nullable KeySet keys;

    /** The stored rows of those keys; null until they are read, and again after each write. */
    private @Nullable FoundRows match;

    private boolean closed;

    FunctionCall(
            StateContext context,
            FunctionState declared,
            IndexedState state,
            long now,
            RowType inputColumns,
            GpuTable rows) {
        this.engine = context.engine();
        this.declared = declared;
        this.state = state;
        this.keyGroups = context.keyGroups();
        this.now = now;
        this.inputColumns = inputColumns;
        HostColumn times = engine.download(rows, inputColumns.getFieldCount());
        this.eventTimes =
                IntStream.range(0, times.rows())
                        .filter(row -> !times.isNull(row))
                        .mapToLong(times::getLong)
                        .summaryStatistics();
        this.input = owned.own(engine.load(rows));
    }

    /**
     * Returns the engine.
     *
     * @throws IllegalStateException on another thread, or if the call has ended and its tables are
     *     freed
     */
    public Engine engine() {
        checkState(
                !closed && Thread.currentThread().equals(thread),
                "A GpuBatch or TableState can be used only within the call of process that it came"
                        + " from, and on its thread. Keep rows in the state instead.");
        return engine;
    }

    /** Takes ownership of a table, which is closed at the end of the call, and returns it. */
    public GpuTable own(GpuTable table) {
        return owned.own(table);
    }

    public FunctionState declared() {
        return declared;
    }

    public RowType inputColumns() {
        return inputColumns;
    }

    public GpuTable input() {
        return input;
    }

    /**
     * Returns the latest event time of the input batch as a BIGINT literal, or a NULL literal if no
     * row has one.
     */
    public Expr latestEventTime() {
        return eventTimes.getCount() == 0
                ? Exprs.nullOf(Exprs.BIGINT)
                : Exprs.literal(eventTimes.getMax());
    }

    /**
     * Raises an event time to at least the earliest of the input batch, so that a row that comes
     * from state is not late downstream.
     */
    Expr notBeforeBatch(Expr time) {
        if (eventTimes.getCount() == 0) {
            return time;
        }
        Expr earliest = Exprs.literal(eventTimes.getMin());
        return Exprs.ifElse(Exprs.compare(Op.LESS, time, earliest), earliest, time);
    }

    /** Returns the stored rows of the batch's keys: the declared columns and the event time. */
    public GpuTable get() {
        return own(engine().select(match().rows(), declared.fromStored()));
    }

    /**
     * Writes rows to the state.
     *
     * @param rows the declared columns, followed by the event time. The table is only borrowed.
     * @param replace whether the stored rows of the batch's keys are removed first
     * @throws IllegalArgumentException if a row's key is not in the batch, or a row lacks the event
     *     time that it would expire by
     */
    public void write(GpuTable rows, boolean replace) {
        checkWritable(rows);
        if (replace) {
            clear();
        }
        if (rows.rowCount() > 0) {
            closeMatch();
            try (GpuTable stored =
                    engine().evaluate(rows, declared.toStored(rows.schema(), keyGroups, now))) {
                state.append(stored);
            }
        }
    }

    private void checkWritable(GpuTable rows) {
        if (rows.rowCount() == 0) {
            return;
        }
        int foreignRow = keys().members(rows, declared.keysOf(declared.columns())).nextClearBit(0);
        if (foreignRow < rows.rowCount()) {
            HostTable onHeap = rows.toHost();
            throw new IllegalArgumentException(
                    String.format(
                            "Table state `%s` takes only rows with a key of the current batch, but"
                                    + " got one with %s.",
                            declared.name(),
                            declared.keys().stream()
                                    .map(
                                            key ->
                                                    key
                                                            + " = "
                                                            + onHeap.column(
                                                                            declared.columns()
                                                                                    .getFieldIndex(
                                                                                            key))
                                                                    .get(foreignRow))
                                    .toList()));
        }
        checkArgument(
                !declared.byEventTime() || rows.nullCount(declared.columns().getFieldCount()) == 0,
                "A row without an event time came to table state `%s`, which expires rows by their"
                        + " event time. Filter out such rows, assign timestamps, or use a time to"
                        + " live.",
                declared.name());
    }

    /** Removes the stored rows of the batch's keys. */
    public void clear() {
        KeySet wanted = keys();
        if (match == null) {
            state.remove(wanted, declared.storedKeys());
        } else {
            match.remove();
        }
        closeMatch();
    }

    private KeySet keys() {
        Engine open = engine();
        if (keys == null) {
            keys = owned.own(KeySet.of(open, input, declared.keysOf(inputColumns)));
        }
        return keys;
    }

    private FoundRows match() {
        KeySet wanted = keys();
        if (match == null) {
            match = state.find(wanted, declared.storedKeys());
        }
        return match;
    }

    private void closeMatch() {
        if (match != null) {
            match.close();
            match = null;
        }
    }

    @Override
    public void close() {
        closed = true;
        closeMatch();
        owned.close();
    }
}

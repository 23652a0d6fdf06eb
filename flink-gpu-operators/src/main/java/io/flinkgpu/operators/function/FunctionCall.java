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
import io.flinkgpu.state.table.IndexedState;
import io.flinkgpu.state.table.KeySet;
import io.flinkgpu.state.table.Match;
import io.flinkgpu.state.tier.StateContext;
import java.io.Serializable;
import java.util.LongSummaryStatistics;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * One call of a function: its batch, the state of the batch's keys, and the tables that it makes.
 */
@Internal
public final class FunctionCall implements Resource {
    /** The work of a call. */
    public interface Body extends Serializable {
        /**
         * Returns the result's columns and event time, which the call owns; or null for no rows.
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

    private @Nullable KeySet keys;
    private @Nullable Match match;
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

    /** Fails once the call is over, since its tables are then freed. */
    public Engine engine() {
        checkState(
                !closed && Thread.currentThread().equals(thread),
                "A GpuBatch or TableState can be used only within the call of process that it came"
                        + " from, and on its thread. Keep rows in the state instead.");
        return engine;
    }

    /** Returns the table, which is now freed at the end of the call. */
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

    /** A BIGINT, which is NULL if no row of the batch has an event time. */
    public Expr latestEventTime() {
        return eventTimes.getCount() == 0
                ? Exprs.nullOf(Exprs.BIGINT)
                : Exprs.literal(eventTimes.getMax());
    }

    /** Raises a time to the batch's earliest, so that a row from state does not come late. */
    Expr notBeforeBatch(Expr time) {
        if (eventTimes.getCount() == 0) {
            return time;
        }
        Expr earliest = Exprs.literal(eventTimes.getMin());
        return Exprs.ifElse(Exprs.compare(Op.LESS, time, earliest), earliest, time);
    }

    public GpuTable get() {
        return own(engine().select(match().rows(), declared.fromStored()));
    }

    /** Takes the declared columns and the event time. */
    public void write(GpuTable rows, boolean replace) {
        check(rows);
        if (replace) {
            clear();
        }
        if (rows.rowCount() > 0) {
            forgetMatch();
            try (GpuTable stored =
                    engine().evaluate(rows, declared.toStored(rows.schema(), keyGroups, now))) {
                state.append(stored);
            }
        }
    }

    private void check(GpuTable rows) {
        if (rows.rowCount() == 0) {
            return;
        }
        int stranger = keys().members(rows, declared.keysOf(declared.columns())).nextClearBit(0);
        if (stranger < rows.rowCount()) {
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
                                                                    .get(stranger))
                                    .toList()));
        }
        checkArgument(
                !declared.byEventTime() || rows.nullCount(declared.columns().getFieldCount()) == 0,
                "A row without an event time came to table state `%s`, which expires rows by their"
                        + " event time. Filter out such rows, assign timestamps, or use a time to"
                        + " live.",
                declared.name());
    }

    public void clear() {
        KeySet wanted = keys();
        if (match == null) {
            state.remove(wanted, declared.storedKeys());
        } else {
            match.remove();
        }
        forgetMatch();
    }

    private KeySet keys() {
        Engine open = engine();
        if (keys == null) {
            keys = owned.own(KeySet.of(open, input, declared.keysOf(inputColumns)));
        }
        return keys;
    }

    private Match match() {
        KeySet wanted = keys();
        if (match == null) {
            match = state.find(wanted, declared.storedKeys());
        }
        return match;
    }

    private void forgetMatch() {
        if (match != null) {
            match.close();
            match = null;
        }
    }

    @Override
    public void close() {
        closed = true;
        forgetMatch();
        owned.close();
    }
}

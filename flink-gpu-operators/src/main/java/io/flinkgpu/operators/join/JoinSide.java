package io.flinkgpu.operators.join;

import static java.util.Objects.requireNonNullElse;

import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.operators.keyed.Changes;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Groups;
import io.flinkgpu.operators.runtime.Kinds;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.IndexedState;
import java.io.Serializable;
import java.time.Duration;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.function.LongPredicate;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * The rows of one side of a regular join. Their mark is the number of their matches, where the type
 * of join needs that.
 */
final class JoinSide {
    /** As in {@link Join.Input}. */
    record Spec(
            boolean updating,
            @Nullable List<Expr> upsertKey,
            boolean insertsUpdate,
            Duration lifetime)
            implements Serializable {}

    /**
     * Rows that come or go, with a kind for each.
     *
     * @param replacing those that take the place of a row with the same matches, whose going is not
     *     announced
     */
    @SuppressWarnings("ArrayRecordComponent") // Never compared, and too large to box.
    record Delta(GpuTable rows, long[] hashes, byte[] kinds, BitSet replacing) {
        /** Some of the rows, among which those in the set replace another. */
        Delta only(Workspace work, int[] wanted, BitSet replacers) {
            return new Delta(
                    work.gather(rows, wanted),
                    Indexes.pick(hashes, wanted),
                    Indexes.pick(kinds, wanted),
                    Workspace.rows(wanted.length, at -> replacers.get(wanted[at])));
        }
    }

    interface Removals {
        /**
         * Unless the rows were {@code stored}, they are the retractions of rows that may have
         * expired, and have no count of matches.
         */
        void accept(Workspace step, Delta rows, boolean stored);
    }

    final IndexedState state;
    private final KeyedRows layout;
    private final Spec spec;

    /** The kinds of row that replace another without taking back its results. */
    private final LongPredicate silent;

    JoinSide(IndexedState state, KeyedRows layout, Spec spec, LongPredicate silent) {
        this.state = state;
        this.layout = layout;
        this.spec = spec;
        this.silent = silent;
    }

    /**
     * Removes the rows that a batch retracts or replaces, and lends them to the receiver in steps.
     * Returns those that it adds, net.
     */
    Delta apply(Workspace work, GpuTable rows, Removals removed) {
        long[] kinds = work.longs(rows, KeyedRows.MARK);
        long[] hashes = work.longs(rows, KeyedRows.HASH);
        byte[] narrow = new byte[kinds.length];
        boolean retracting = false;
        for (int row = 0; row < kinds.length; row++) {
            narrow[row] = (byte) kinds[row];
            retracting |= Kinds.retracts(kinds[row]);
        }
        Delta whole = new Delta(rows, hashes, narrow, new BitSet());
        if (spec.upsertKey() == null && !retracting) {
            return whole;
        }
        List<Expr> identity =
                layout.identity(
                        requireNonNullElse(spec.upsertKey(), Exprs.columns(layout.columns())));
        GpuTable identities = work.evaluate(rows, identity);
        Groups equal = work.groups(List.of(identities));

        // Each of the seeking rows takes one equal row out of the state, with the kind at its
        // index.
        long[] leavingAs = kinds.clone();
        BitSet left =
                spec.upsertKey() == null
                        ? Kinds.cancel(
                                equal,
                                Indexes.range(kinds.length),
                                row -> Kinds.retracts(kinds[row]))
                        : lastOfEach(equal, leavingAs);
        int[] seeking =
                left.stream()
                        .filter(row -> spec.upsertKey() != null || Kinds.retracts(kinds[row]))
                        .toArray();
        BitSet replacing = new BitSet();
        BitSet served =
                take(
                        work.gather(identities, seeking),
                        Indexes.pick(hashes, seeking),
                        identity,
                        work,
                        (step, found, takers) -> {
                            Changes gone = new Changes();
                            for (int row = 0; row < takers.length; row++) {
                                int taker = takers[row] < 0 ? -1 : seeking[takers[row]];
                                if (taker >= 0 && Kinds.retracts(leavingAs[taker])) {
                                    gone.add(row, (byte) leavingAs[taker]);
                                } else if (taker >= 0) {
                                    replacing.set(taker);
                                }
                            }
                            GpuTable table = step.gather(found, gone.rows());
                            removed.accept(
                                    step,
                                    new Delta(
                                            table,
                                            step.longs(table, KeyedRows.HASH),
                                            gone.kinds(),
                                            new BitSet()),
                                    true);
                        });
        if (!spec.lifetime().isZero()) {
            // As in Flink, their results are taken back all the same. An upsert key's old row is
            // what its first row retracts.
            int[] first = equal.firstRows();
            int[] lost =
                    IntStream.range(0, seeking.length)
                            .filter(at -> !served.get(at))
                            .map(
                                    at ->
                                            spec.upsertKey() == null
                                                    ? seeking[at]
                                                    : first[equal.ids()[seeking[at]]])
                            .filter(row -> Kinds.retracts(kinds[row]))
                            .toArray();
            removed.accept(work, whole.only(work, lost, new BitSet()), false);
        }
        return whole.only(
                work,
                left.stream().filter(row -> !Kinds.retracts(kinds[row])).toArray(),
                replacing);
    }

    /**
     * The last row of each upsert key. Its kind becomes that with which the key's old row goes, or
     * no retraction if it goes silently.
     */
    private BitSet lastOfEach(Groups keys, long[] kinds) {
        int[] last = keys.lastRows(0, kinds.length);
        for (int row = 0; row < kinds.length; row++) {
            int own = last[keys.ids()[row]];
            if (!Kinds.retracts(kinds[own])
                    && (Kinds.retracts(kinds[row]) || (row == own && !silent.test(kinds[row])))) {
                kinds[own] = Kinds.retracts(kinds[row]) ? kinds[row] : Kinds.DELETE;
            }
        }
        return Workspace.rows(kinds.length, row -> last[keys.ids()[row]] == row);
    }

    private interface Taken {
        /** For each row that was found, the index of the seeking row that has taken it, or -1. */
        void accept(Workspace step, GpuTable found, int[] takers);
    }

    /** Returns the seeking rows that have found one. */
    private BitSet take(
            GpuTable seeking, long[] hashes, List<Expr> identity, Workspace work, Taken consumer) {
        BitSet served = new BitSet();
        state.scan(
                hashes,
                found -> {
                    try (Workspace step = work.inner()) {
                        Groups equal =
                                step.groups(
                                        List.of(seeking, step.evaluate(found.rows(), identity)));
                        Grouping waiting =
                                Grouping.of(
                                        hashes.length,
                                        equal.count() + 1,
                                        row -> served.get(row) ? equal.count() : equal.ids()[row]);
                        int[] next = waiting.starts().clone();
                        int[] takers = new int[found.rows().rowCount()];
                        for (int row = 0; row < takers.length; row++) {
                            int id = equal.ids()[hashes.length + row];
                            takers[row] =
                                    next[id] < waiting.starts()[id + 1]
                                            ? waiting.order()[next[id]++]
                                            : -1;
                        }
                        Arrays.stream(takers).filter(taker -> taker >= 0).forEach(served::set);
                        found.remove(row -> takers[row] >= 0);
                        consumer.accept(step, found.rows(), takers);
                    }
                });
        return served;
    }
}

package io.flinkgpu.operators.join;

import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.Indexes;
import io.flinkgpu.operators.keyed.KeyedOperator;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.runtime.Kinds;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.state.table.Match;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.List;
import java.util.Map;
import java.util.function.IntPredicate;
import java.util.stream.IntStream;

/**
 * Keeps the rows of both sides, and joins what a batch changes on one side to the other. All that
 * goes is emitted before all that comes, so the updates of a key stay in order whatever that key
 * is.
 */
final class RegularJoinOperator extends KeyedOperator {
    private static final long serialVersionUID = 1L;

    private final Matcher matcher;
    private final JoinType type;
    private final List<JoinSide.Spec> specs;
    private transient List<JoinSide> sides;

    RegularJoinOperator(JobOptions options, Matcher matcher, List<JoinSide.Spec> specs) {
        super(options);
        this.matcher = matcher;
        this.type = matcher.type();
        this.specs = specs;
    }

    @Override
    protected void start() throws Exception {
        openFunctions(matcher.expressions());
        sides = new ArrayList<>();
        for (JoinSide.Spec spec : specs) {
            int side = sides.size();
            // Counts of matches are exact only where the other side updates.
            String kind =
                    type.givesAlone(side) && specs.get(1 - side).updating()
                            ? "join with counts"
                            : "join";
            sides.add(
                    new JoinSide(
                            expiringState(matcher.stateOf(side, kind), spec.lifetime()),
                            matcher.side(side),
                            spec,
                            rowKind -> replacesSilently(spec, rowKind)));
        }
    }

    /**
     * Whether a row takes the place of the one with its upsert key, and leaves that one's results
     * standing. Without a condition, the new row has the same matches, so its results replace them.
     * An inner join of insert-only tables may have a sink that takes no deletes.
     */
    private boolean replacesSilently(JoinSide.Spec spec, long kind) {
        return matcher.condition() == null
                || (type == JoinType.INNER && kind == Kinds.INSERT && !spec.insertsUpdate());
    }

    @Override
    protected void process(Workspace work, Map<Integer, GpuTable> inputs) {
        inputs.forEach(
                (side, batch) -> {
                    try (Workspace own = work.inner()) {
                        add(
                                own,
                                side,
                                sides.get(side)
                                        .apply(
                                                own,
                                                stamped(own, batch),
                                                (step, removed, stored) ->
                                                        remove(step, side, removed, stored)));
                    }
                });
    }

    private void remove(Workspace work, int side, JoinSide.Delta removed, boolean stored) {
        long[] matches = probe(work, side, removed, -1);
        if (type.givesAlone(side)) {
            emitAlone(
                    work,
                    side,
                    removed,
                    stored ? work.longs(removed.rows(), KeyedRows.MARK) : matches);
        }
    }

    private void add(Workspace work, int side, JoinSide.Delta added) {
        long[] matches = probe(work, side, added, 1);
        GpuTable rows = added.rows();
        if (type.givesAlone(side)) {
            emitAlone(work, side, added, matches);
            rows = work.with(rows, KeyedRows.MARK, matches);
        }
        sides.get(side).state.appendUntidily(rows);
    }

    private void emitAlone(Workspace work, int side, JoinSide.Delta delta, long[] matches) {
        int[] alone = matcher.whichAlone(matches);
        matcher.alone(
                work,
                side,
                delta.rows(),
                alone,
                (piece, results, rows) -> emit(piece, results, kindsOf(delta, rows)));
    }

    /**
     * As in Flink, an outer join has only inserts and deletes, since the two halves of an update
     * need not both be there.
     */
    private byte[] kindsOf(JoinSide.Delta delta, int[] rows) {
        byte[] kinds = Indexes.pick(delta.kinds(), rows);
        if (type.givesPairs() && type != JoinType.INNER) {
            for (int at = 0; at < kinds.length; at++) {
                kinds[at] = Kinds.retracts(kinds[at]) ? Kinds.DELETE : Kinds.INSERT;
            }
        }
        return kinds;
    }

    /**
     * Emits what rows that come, or with a sign of -1 go, do to the other side's. Returns how many
     * matches each has, where the type of join needs that.
     */
    private long[] probe(Workspace work, int side, JoinSide.Delta delta, int sign) {
        long[] matches = new long[delta.hashes().length];
        sides.get(1 - side)
                .state
                .scan(
                        delta.hashes(),
                        found -> {
                            try (Workspace step = work.inner()) {
                                Pairs pairs =
                                        matcher.pairs(
                                                step,
                                                side,
                                                delta.rows(),
                                                found.rows(),
                                                matcher.candidates(
                                                        step, side, delta.rows(), found.rows()));
                                Pairs.Receiver emitter =
                                        (piece, own, theirs) ->
                                                emit(
                                                        piece,
                                                        pairs.join(piece, own, theirs),
                                                        kindsOf(delta, own));
                                if (type.givesAlone(1 - side)) {
                                    new Recount(step, 1 - side, found, sign)
                                            .run(
                                                    pairs,
                                                    matches,
                                                    row -> !delta.replacing().get(row),
                                                    emitter);
                                } else if (type.givesAlone(side)) {
                                    pairs.count(
                                            matches,
                                            row -> false,
                                            type.givesPairs() ? emitter : null);
                                } else {
                                    pairs.forEach(emitter);
                                }
                            }
                        });
        return matches;
    }

    /**
     * Changes the matches of some stored rows, and emits those that begin or cease to be results by
     * themselves.
     */
    private final class Recount {
        private final Workspace work;
        private final int side;
        private final Match found;
        private final int sign;
        private final long[] before;
        private final BitSet announced = new BitSet();

        Recount(Workspace work, int side, Match found, int sign) {
            this.work = work;
            this.side = side;
            this.found = found;
            this.sign = sign;
            this.before = work.longs(found.rows(), KeyedRows.MARK);
        }

        void run(Pairs pairs, long[] matches, IntPredicate counted, Pairs.Receiver emitter) {
            Pairs.Receiver afterPadding =
                    (piece, own, theirs) -> {
                        if (sign > 0) {
                            announce(piece, Arrays.stream(theirs).filter(row -> before[row] == 0));
                        }
                        emitter.accept(piece, own, theirs);
                    };
            long[] changes = pairs.count(matches, counted, type.givesPairs() ? afterPadding : null);
            long[] after = new long[before.length];
            Arrays.setAll(after, row -> Math.max(0, before[row] + sign * changes[row]));
            IntPredicate flips = row -> (before[row] == 0) != (after[row] == 0);
            announce(work, IntStream.range(0, after.length).filter(flips));

            // Where no match ever goes, it is enough to know of one. A row that expires lives on
            // with each.
            boolean exact = specs.get(1 - side).updating() || !specs.get(side).lifetime().isZero();
            BitSet rewritten =
                    Workspace.rows(after.length, exact ? row -> before[row] != after[row] : flips);
            found.remove(rewritten::get);
            GpuTable rows =
                    work.with(
                            work.only(found.rows(), rewritten),
                            KeyedRows.MARK,
                            rewritten.stream().mapToLong(row -> after[row]).toArray());
            sides.get(side).state.appendUntidily(stamped(work, rows));
        }

        private void announce(Workspace piece, IntStream candidates) {
            IntStream.Builder fresh = IntStream.builder();
            byte kind = type.isAlone(sign) ? Kinds.INSERT : Kinds.DELETE;
            candidates.forEach(
                    row -> {
                        if (!announced.get(row)) {
                            announced.set(row);
                            fresh.add(row);
                        }
                    });
            matcher.alone(
                    piece,
                    side,
                    found.rows(),
                    fresh.build().toArray(),
                    (part, results, rows) -> emit(part, results, Kinds.of(rows, row -> kind)));
        }
    }
}

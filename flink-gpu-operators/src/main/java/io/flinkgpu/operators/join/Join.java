package io.flinkgpu.operators.join;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.Op;
import io.flinkgpu.operators.keyed.KeyedOperator;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import io.flinkgpu.operators.window.Windows;
import java.time.Duration;
import java.time.ZoneId;
import java.util.ArrayList;
import java.util.List;
import java.util.Optional;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.types.logical.RowType;
import org.jspecify.annotations.Nullable;

/**
 * What two relations are joined on. Its methods are the kinds of join, and each gives the left
 * columns and then the right.
 *
 * @param leftKeys over the left columns, each with the type of its right key
 * @param nullsMatch for each key, whether NULL equals NULL
 * @param condition what else a pair must satisfy, over the left columns and then the right
 * @param results the columns of the result
 */
@Internal
public record Join(
        JoinType type,
        List<Expr> leftKeys,
        List<Expr> rightKeys,
        List<Boolean> nullsMatch,
        @Nullable Expr condition,
        RowType results) {
    /**
     * One input of a regular join.
     *
     * @param upsertKey by which a row replaces or deletes an earlier one; null if there is none
     * @param insertsUpdate whether an INSERT with a known upsert key is an update, as in an upsert
     *     stream. Otherwise it is a duplicate, and the consumers may take nothing but inserts
     * @param lifetime of a row in state; zero for ever
     */
    public record Input(
            Relation rows,
            @Nullable List<Expr> upsertKey,
            boolean insertsUpdate,
            Duration lifetime) {}

    /** An input, with the BIGINT that places its rows in time. */
    public record Timed(Relation rows, Expr time) {}

    /** Keeps all rows of both sides, and updates its results as they change. */
    public Relation regular(Input left, Input right) {
        Matcher matcher = matcher(left.rows().schema(), right.rows().schema(), List.of());
        List<JoinSide.Spec> sides =
                Stream.of(left, right)
                        .map(
                                input ->
                                        new JoinSide.Spec(
                                                input.rows().isUpdating(),
                                                input.rows().isUpdating()
                                                        ? input.upsertKey()
                                                        : null,
                                                input.insertsUpdate(),
                                                input.lifetime()))
                        .toList();
        boolean updating =
                (type != JoinType.INNER && type != JoinType.SEMI)
                        || left.rows().isUpdating()
                        || right.rows().isUpdating();
        Expr none = Exprs.literal(0L);
        return receive(
                new Timed(left.rows(), none),
                new Timed(right.rows(), none),
                matcher,
                "Join",
                new RegularJoinOperator(left.rows().options(), matcher, sides),
                updating);
    }

    /**
     * Pairs in which the left time less the right lies between two bounds, in milliseconds and
     * inclusive.
     */
    public Relation interval(Timed left, Timed right, long lower, long upper, boolean byClock) {
        Matcher matcher = matcher(left.rows().schema(), right.rows().schema(), List.of());
        return receive(
                left,
                right,
                matcher,
                "IntervalJoin",
                new IntervalJoinOperator(left.rows().options(), matcher, lower, upper, byClock),
                false);
    }

    /**
     * Joins within each window, once that closes. A time is the last millisecond of a row's window
     * on the zone's clocks.
     */
    public Relation window(Timed left, Timed right, ZoneId zone) {
        Matcher matcher =
                matcher(
                        left.rows().schema(),
                        right.rows().schema(),
                        List.of(left.time(), right.time()));
        return receive(
                left,
                right,
                matcher,
                "WindowJoin",
                new WindowJoinOperator(left.rows().options(), matcher, Windows.clock(zone)),
                false);
    }

    /**
     * Joins each left row to the version that its key had on the right at its time. INNER or LEFT.
     */
    public Relation temporal(Timed left, Timed right, Duration lifetime) {
        // Both sides keep their row kinds in state.
        Timed waiting = new Timed(left.rows().withKindColumn(), left.time());
        Timed versions = new Timed(right.rows().withKindColumn(), right.time());
        Matcher matcher = matcher(left.rows().schema(), right.rows().schema(), List.of());
        List<KeyedRows> sides =
                List.of(
                        new KeyedRows(waiting.rows().schema(), leftKeys),
                        new KeyedRows(versions.rows().schema(), rightKeys));
        return left.rows()
                .receive(
                        sides.get(0)
                                .send(waiting.rows(), 0, left.time())
                                .union(
                                        sides.get(1)
                                                .send(
                                                        matchable(versions.rows(), 1),
                                                        1,
                                                        right.time())),
                        "TemporalJoin",
                        results.getFieldNames(),
                        new TemporalJoinOperator(
                                left.rows().options(),
                                matcher,
                                sides,
                                List.of(left.time(), right.time()),
                                lifetime),
                        results,
                        left.rows().isUpdating());
    }

    private Relation receive(
            Timed left,
            Timed right,
            Matcher matcher,
            String name,
            KeyedOperator operator,
            boolean updating) {
        List<DataStream<KeyedPiece>> pieces = new ArrayList<>();
        for (Timed input : List.of(left, right)) {
            int side = pieces.size();
            boolean needsAll = type.givesAlone(side) && type != JoinType.SEMI;
            pieces.add(
                    matcher.side(side)
                            .send(
                                    needsAll ? input.rows() : matchable(input.rows(), side),
                                    side,
                                    input.time()));
        }
        return left.rows()
                .receive(
                        pieces.get(0).union(pieces.get(1)),
                        name,
                        results.getFieldNames(),
                        operator,
                        results,
                        updating);
    }

    private List<Expr> keys(int side) {
        return side == 0 ? leftKeys : rightKeys;
    }

    /** Whether a row has a NULL key that equals nothing. */
    private Optional<Expr> matchesNothing(int side) {
        return IntStream.range(0, nullsMatch.size())
                .filter(key -> !nullsMatch.get(key))
                .mapToObj(key -> Exprs.isNull(keys(side).get(key)))
                .reduce((one, other) -> Exprs.logic(Op.OR, one, other));
    }

    private Relation matchable(Relation rows, int side) {
        return matchesNothing(side)
                .map(never -> rows.filter(Exprs.logic(Op.NOT, never)))
                .orElse(rows);
    }

    /** {@code windows} has a further key for each side, or is empty. */
    private Matcher matcher(RowType left, RowType right, List<Expr> windows) {
        List<KeyedRows> sides = new ArrayList<>();
        for (RowType columns : List.of(left, right)) {
            int side = sides.size();
            List<Expr> keys = new ArrayList<>(keys(side));
            windows.stream().skip(side).findFirst().ifPresent(keys::add);
            if (type == JoinType.FULL) {
                // Only here do both sides keep such rows, which this holds apart.
                matchesNothing(side)
                        .ifPresent(never -> keys.add(Exprs.onlyIf(never, Exprs.literal(side))));
            }
            sides.add(new KeyedRows(columns, keys));
        }
        return new Matcher(type, sides, condition);
    }
}

package io.flinkgpu.operators.rank;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.operators.keyed.KeyedRows;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.runtime.SortKey;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import io.flinkgpu.operators.window.Windows;
import java.io.Serializable;
import java.time.Duration;
import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.types.logical.RowType;

/**
 * The rows of each key that have some ranks in an order. Its methods are the kinds of Top-N, and
 * each gives the input's columns and perhaps the rank.
 *
 * @param order over the input. Among equals the earlier row comes first, or the later one if {@code
 *     latestFirst}.
 * @param first the first rank that is wanted, from 1
 * @param last the last
 * @param results the input's columns, and one more if that is to hold the rank
 */
@Internal
public record TopN(
        List<Expr> keys,
        List<SortKey> order,
        boolean latestFirst,
        long first,
        long last,
        RowType results)
        implements Serializable {
    /** How the rows of an input come and go. */
    public enum Input {
        INSERTS,
        /**
         * A row replaces or deletes the one with its upsert key. No row that is replaced gets a
         * worse place.
         */
        UPSERTS,
        RETRACTIONS
    }

    /**
     * What comes in, and how it is kept and emitted.
     *
     * @param upsertKey over the input, for UPSERTS
     * @param byRank whether a row that takes another's rank is an update of that, and not an insert
     *     after a delete
     * @param updateBefore whether an update begins with the row that it replaces
     * @param lifetime of a row in state; zero for ever
     * @param everyVersion whether each row that was the best is emitted, and not only a batch's
     *     last. For a Top-1 without RETRACTIONS, whose upsert key is its key.
     */
    public record Updates(
            Input input,
            List<Expr> upsertKey,
            boolean byRank,
            boolean updateBefore,
            Duration lifetime,
            boolean everyVersion)
            implements Serializable {
        public Updates(
                Input input,
                List<Expr> upsertKey,
                boolean byRank,
                boolean updateBefore,
                Duration lifetime) {
            this(input, upsertKey, byRank, updateBefore, lifetime, false);
        }
    }

    /** Updates its results as rows come. */
    public Relation continuous(Relation input, Updates updates) {
        return continuous(input, updates, Exprs.literal(0L));
    }

    /**
     * Updates its results as rows come, which keep this BIGINT for their event time. Knowing it
     * spares the operator from ending a batch at each watermark.
     */
    public Relation continuous(Relation input, Updates updates, Expr eventTime) {
        Ranking ranking = new Ranking(this, new KeyedRows(input.schema(), keys));
        DataStream<KeyedPiece> pieces =
                updates.input() == Input.INSERTS && !updates.everyVersion()
                        ? ranking.rows().send(input, 0, eventTime, ranking::thinBatch)
                        : ranking.rows().send(input, 0, eventTime);
        return input.receive(
                pieces,
                "Rank",
                results.getFieldNames(),
                new RankOperator(input.options(), ranking, updates, null),
                results,
                !isFinal(updates));
    }

    /** Whether a row that has a rank keeps it. */
    boolean isFinal(Updates updates) {
        return updates.input() == Input.INSERTS && order.isEmpty() && !latestFirst;
    }

    /**
     * Ranks inserts by this BIGINT alone, once the watermark has reached it, so that no result
     * changes. Late rows are dropped.
     */
    public Relation earliest(Relation input, Expr time, Duration lifetime) {
        Ranking ranking = new Ranking(this, new KeyedRows(input.schema(), keys));
        Updates updates = new Updates(Input.INSERTS, List.of(), false, false, lifetime);
        checkArgument(isFinal(updates));
        return input.receive(
                ranking.rows().send(input, 0, time),
                "Rank",
                results.getFieldNames(),
                new RankOperator(input.options(), ranking, updates, time),
                results,
                false);
    }

    /**
     * Ranks inserts within each window, once that closes. The time is the last millisecond of a
     * row's window, on the {@link Windows#clock clock} of a zone.
     */
    public Relation perWindow(Relation input, Expr time, Windows clock) {
        Ranking ranking =
                new Ranking(
                        this,
                        new KeyedRows(
                                input.schema(),
                                Stream.concat(keys.stream(), Stream.of(time)).toList()));
        return input.receive(
                ranking.rows().send(input, 0, time, ranking::thinBatch),
                "WindowRank",
                results.getFieldNames(),
                new WindowRankOperator(input.options(), ranking, clock),
                results,
                false);
    }
}

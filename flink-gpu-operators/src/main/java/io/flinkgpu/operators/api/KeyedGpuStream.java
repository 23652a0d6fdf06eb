package io.flinkgpu.operators.api;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.operators.function.FunctionCall;
import io.flinkgpu.operators.function.FunctionState;
import io.flinkgpu.operators.group.GroupAggregation;
import io.flinkgpu.operators.over.Over;
import io.flinkgpu.operators.plan.Expansion;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.rank.TopN;
import io.flinkgpu.operators.uid.Lineage;
import io.flinkgpu.operators.window.Windows;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.annotation.PublicEvolving;
import org.apache.flink.api.common.functions.RichFunction;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.table.api.ValidationException;
import org.apache.flink.table.types.logical.RowType;
import org.apache.flink.types.Row;

/** A stream whose rows are grouped by keys. */
@PublicEvolving
public final class KeyedGpuStream {
    final Relation input;
    final NamedColumns keys;
    final Duration lifetime;

    /** Describes expressions over the input, and has its lineage. */
    final Descriptions described;

    KeyedGpuStream(Relation input, Descriptions described, NamedColumns keys, Duration lifetime) {
        this.described = described;
        this.input = input;
        this.keys = keys;
        this.lifetime = lifetime;
    }

    /**
     * The same stream, whose next step forgets a row or a key so long after it was last written, by
     * the clock. That is SQL's {@code table.exec.state.ttl}. Windows and intervals end by
     * themselves, and {@link #process} has its own expiry.
     */
    public KeyedGpuStream withTimeToLive(Duration timeToLive) {
        if (timeToLive.toMillis() <= 0) {
            throw new ValidationException(
                    "A time to live must be at least a millisecond, but is " + timeToLive + ".");
        }
        return new KeyedGpuStream(input, described, keys, timeToLive);
    }

    List<String> keyTexts() {
        return described.of(keys.expressions());
    }

    /** The results of a keyed step, which the lists describe for its default uid. */
    GpuStream resultOf(Relation results, String step, List<List<String>> details) {
        List<String> texts = new ArrayList<>(List.of(step, Lineage.digest(keyTexts())));
        details.forEach(each -> texts.add(Lineage.digest(each)));
        // Later steps know the results only by their names.
        texts.addAll(results.schema().getFieldNames());
        return GpuStream.ofKeyedStep(results, described.lineage().then(texts), keyTexts());
    }

    /**
     * One row for each key, of the keys and the aggregates, which is updated as rows come and go.
     * It has no event time.
     */
    public GpuStream aggregate(Aggregate... aggregates) {
        return resultOf(group(aggregates), "aggregate", List.of(described.of(aggregates)));
    }

    private Relation group(Aggregate... aggregates) {
        List<String> names = new ArrayList<>(keys.names());
        names.addAll(Aggregate.names(names.size(), aggregates));
        if (names.isEmpty()) {
            throw new ValidationException("aggregate needs a key or an aggregate.");
        }
        return GroupAggregation.of(
                input,
                keys.expressions(),
                Arrays.stream(aggregates).map(each -> each.resolve(input.schema())).toList(),
                names,
                new GroupAggregation.Settings(input.isUpdating(), Set.of(), true, lifetime));
    }

    /**
     * The same for each of some sets of the keys' names, as SQL's GROUPING SETS. The keys that a
     * set lacks are NULL, and one more key, {@code grouping_set}, has the set's position from 0.
     */
    public GpuStream aggregateSets(List<List<String>> sets, Aggregate... aggregates) {
        if (sets.isEmpty() || !sets.stream().allMatch(keys.names()::containsAll)) {
            throw new ValidationException(
                    String.format(
                            "aggregateSets needs one or more sets of the keys %s, but got %s.",
                            keys.names(), sets));
        }
        List<List<Expr>> copies = new ArrayList<>();
        for (List<String> set : sets) {
            List<Expr> copy = new ArrayList<>();
            for (int key = 0; key < keys.names().size(); key++) {
                Expr value = keys.expressions().get(key);
                copy.add(set.contains(keys.names().get(key)) ? value : Exprs.nullOf(value.type()));
            }
            copy.add(Exprs.literal(copies.size()));
            copies.add(copy);
        }
        Relation all = Expansion.appending(input, copies);
        Relation results =
                new KeyedGpuStream(
                                all,
                                described,
                                new NamedColumns(
                                        Stream.concat(
                                                        keys.names().stream(),
                                                        Stream.of("grouping_set"))
                                                .toList(),
                                        Exprs.columns(all.schema()).stream()
                                                .skip(input.schema().getFieldCount())
                                                .toList()),
                                lifetime)
                        .group(aggregates);
        return resultOf(
                results,
                "aggregateSets",
                List.of(sets.stream().map(Lineage::digest).toList(), described.of(aggregates)));
    }

    /**
     * The best so many rows of each key, which are updated as rows come and go. Among equals the
     * earlier row wins.
     */
    public GpuStream top(int count, Order... order) {
        return rank(count, List.of(), false, true, order);
    }

    /** The same with each row's rank, a BIGINT from 1, as one more column. */
    public GpuStream topWithRank(int count, String rank, Order... order) {
        return rank(count, List.of(rank), false, true, order);
    }

    /** The first row of each key to arrive. Of a stream of inserts, this is one too. */
    public GpuStream keepFirst() {
        return rank(1, List.of(), false, true);
    }

    /** The last row of each key to arrive. */
    public GpuStream keepLast() {
        return rank(1, List.of(), true, true);
    }

    /**
     * The stream as a changelog for a store with these keys: an update comes without the row that
     * it replaces. Where a key has several rows the latest stands for it, and the one before
     * returns when that is retracted.
     */
    public DataStream<Row> toUpsertStream() {
        return upserts().toChangelogStream();
    }

    /** What {@link #toUpsertStream} gives, for a sink. No step takes such a stream. */
    @Internal
    public GpuStream upserts() {
        return rank(1, List.of(), true, false);
    }

    private GpuStream rank(
            int count,
            List<String> rank,
            boolean latestFirst,
            boolean updateBefore,
            Order... order) {
        // A retraction need not have its row's timestamp, and would then not find that.
        boolean timed = !input.isUpdating();
        Relation rows = timed ? input.withTimeColumn() : input;
        TopN top =
                new TopN(
                        keys.expressions(),
                        Order.resolve(input.schema(), order),
                        latestFirst,
                        1,
                        checkCount(count),
                        withRank(rows.schema(), rank));
        Relation ranked =
                top.continuous(
                        rows,
                        new TopN.Updates(
                                timed ? TopN.Input.INSERTS : TopN.Input.RETRACTIONS,
                                List.of(),
                                count == 1 || !rank.isEmpty(),
                                updateBefore,
                                lifetime),
                        timed && input.isTimed()
                                ? Exprs.coalesce(rows.lastColumn(), Exprs.literal(Long.MAX_VALUE))
                                : Exprs.literal(0L));
        List<Expr> columns = new ArrayList<>(Exprs.columns(ranked.schema()));
        return resultOf(
                (timed ? ranked.timedBy(columns.remove(input.schema().getFieldCount())) : ranked)
                        .select(NamedColumns.after(input.schema(), rank), columns),
                latestFirst ? "last" : "top " + count,
                List.of(described.of(order), described.allColumns()));
    }

    static int checkCount(int count) {
        if (count < 1) {
            throw new ValidationException(
                    "top needs a count of at least 1, but got " + count + ".");
        }
        return count;
    }

    static RowType withRank(RowType rows, List<String> rank) {
        return Relation.schemaOf(
                NamedColumns.after(rows, rank),
                Stream.concat(rows.getChildren().stream(), rank.stream().map(name -> Exprs.BIGINT))
                        .toList());
    }

    /**
     * Each row with aggregates over its frame as further columns, once the watermark has reached
     * its event time. The stream has only inserts.
     */
    public GpuStream over(Frame frame, Aggregate... aggregates) {
        Relation rows = GpuStream.timed(GpuStream.inserts(input, "over"), "over").withTimeColumn();
        int width = input.schema().getFieldCount();
        List<String> names = Aggregate.names(width, aggregates);
        Relation results =
                new Over(
                                keys.expressions(),
                                rows.lastColumn(),
                                frame.byRows,
                                frame.preceding,
                                lifetime)
                        .apply(
                                rows,
                                Arrays.stream(aggregates)
                                        .map(each -> each.resolveOver(input.schema()))
                                        .toList(),
                                NamedColumns.after(rows.schema(), names));
        List<Expr> columns = new ArrayList<>(Exprs.columns(results.schema()));
        return resultOf(
                results.timedBy(columns.remove(width))
                        .select(NamedColumns.after(input.schema(), names), columns),
                (frame.byRows ? "over rows " : "over range ") + frame.preceding,
                List.of(described.of(aggregates), described.allColumns()));
    }

    /**
     * Begins a join to the rows of another stream that have equal keys. NULL equals nothing here.
     * The streams' columns have different names.
     */
    public JoinedGpuStreams join(KeyedGpuStream right) {
        return JoinedGpuStreams.of(this, right, null);
    }

    /** Windows that last until a key has had no row for the gap. */
    public WindowedGpuStream session(Duration gap) {
        return new WindowedGpuStream(this, Windows.tumble(gap, Duration.ZERO), true);
    }

    /**
     * Event-time windows of one size without gaps, counted from 1970-01-01 00:00. For a time that
     * is an instant that is in UTC, and so are the bounds in the result, unless {@link
     * WindowedGpuStream#inTimeZone} follows.
     */
    public WindowedGpuStream tumble(Duration size) {
        return tumble(size, Duration.ZERO);
    }

    /** The same windows, moved later by the offset. */
    public WindowedGpuStream tumble(Duration size, Duration offset) {
        return new WindowedGpuStream(this, Windows.tumble(size, offset), false);
    }

    /** Windows of one size, of which one starts every {@code slide}. They may overlap. */
    public WindowedGpuStream hop(Duration size, Duration slide) {
        return hop(size, slide, Duration.ZERO);
    }

    /** The same windows, moved later by the offset. */
    public WindowedGpuStream hop(Duration size, Duration slide, Duration offset) {
        return new WindowedGpuStream(this, Windows.hop(size, slide, offset), false);
    }

    /**
     * Windows with a common start that grow by a step, until they have the size and start again.
     */
    public WindowedGpuStream cumulate(Duration maxSize, Duration step) {
        return cumulate(maxSize, step, Duration.ZERO);
    }

    /** The same windows, moved later by the offset. */
    public WindowedGpuStream cumulate(Duration maxSize, Duration step, Duration offset) {
        return new WindowedGpuStream(this, Windows.cumulate(maxSize, step, offset), false);
    }

    /**
     * Calls a function with batches of the rows, and with the table state of their keys. The keys
     * must be columns of the stream.
     *
     * <pre>{@code
     * stream.keyBy("account")
     *         .process(
     *                 TableStateDescriptor.of("balances", "account STRING, amount BIGINT"),
     *                 "account STRING, amount BIGINT",
     *                 (batch, state) -> {
     *                     GpuBatch all = batch.select("account", "amount").union(state.get());
     *                     GpuBatch balances = all.aggregate(sum(col("amount")).as("amount"));
     *                     state.update(balances);
     *                     return balances;
     *                 });
     * }</pre>
     *
     * <p>A result keeps its event time, but is never earlier than the earliest row of its batch.
     *
     * @param resultColumns as DDL spells them. They are taken by name from what the function
     *     returns.
     */
    public GpuStream process(
            TableStateDescriptor state, String resultColumns, KeyedGpuFunction function) {
        if (function instanceof RichFunction) {
            throw new ValidationException(
                    "A KeyedGpuFunction cannot be a RichFunction, since Flink's keyed state has one"
                            + " key at a time. Keep its state in the TableState.");
        }
        if (!lifetime.isZero()) {
            throw new ValidationException(
                    "For process, give the time to live to the TableStateDescriptor.");
        }
        RowType results = Schemas.parse(resultColumns);
        KeyedGpuFunction clean = input.environment().clean(requireNonNull(function));
        FunctionCall.Body body =
                call -> {
                    GpuBatch result =
                            clean.process(
                                    new GpuBatch(call, call.inputColumns(), call.input()),
                                    new TableState(call));
                    return result == null ? null : result.as(results, "The result of process");
                };
        FunctionState resolved = state.resolve(input.schema(), keys);
        return resultOf(
                resolved.process(GpuStream.inserts(input, "process"), results, body),
                "process " + resolved.name(),
                List.of(described.allColumns()));
    }
}

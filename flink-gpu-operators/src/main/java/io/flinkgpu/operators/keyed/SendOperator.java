package io.flinkgpu.operators.keyed;

import static org.apache.flink.util.Preconditions.checkArgument;

import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.resource.Scope;
import io.flinkgpu.core.runtime.JobOptions;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.operators.plan.Relation;
import io.flinkgpu.operators.runtime.GpuOperator;
import io.flinkgpu.operators.runtime.Lateness;
import io.flinkgpu.operators.runtime.LatenessRules;
import io.flinkgpu.operators.runtime.Slicer;
import io.flinkgpu.operators.runtime.Workspace;
import io.flinkgpu.operators.shuffle.KeyedPiece;
import io.flinkgpu.operators.shuffle.Shuffle;
import java.io.Serializable;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.watermark.Watermark;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.jspecify.annotations.Nullable;

/** Sends each batch to the subtasks of a {@link KeyedOperator}. The rows of a key stay in order. */
@Internal
public final class SendOperator extends GpuOperator<GpuTable, KeyedPiece> {
    private static final long serialVersionUID = 1L;

    /**
     * What one of the receiver's inputs gets. Both lists are over the rows.
     *
     * @param columns those that follow the key group, of which the first is a time
     */
    public record Part(GpuTable rows, List<Expr> keys, List<Expr> columns) {}

    /** The work on a batch before the shuffle. The receiver sees all its parts at once. */
    public interface Preparation extends Serializable {
        List<Part> apply(Workspace work, GpuTable batch);

        /** The preparation for a batch whose earliest time is known, behind this watermark. */
        default Preparation forBatch(long earliest, long watermark) {
            return this;
        }
    }

    /**
     * For a receiver that goes by event time.
     *
     * @param column the batches' BIGINT by which the receiver finds late rows
     * @param rule how it does that
     */
    public record EventTime(int column, Lateness rule) implements Serializable {}

    private final int firstInput;
    private final Preparation preparation;
    private final @Nullable EventTime time;
    private long watermark = Long.MIN_VALUE;
    private transient Shuffle shuffle;

    /** A preparation may copy each row for each of many DISTINCT aggregates. */
    private transient Slicer slicer;

    private SendOperator(
            JobOptions options, int firstInput, Preparation preparation, @Nullable EventTime time) {
        super(options);
        this.time = time;
        this.firstInput = firstInput;
        this.preparation = preparation;
    }

    /** The preparation gets batches of these columns. */
    public static DataStream<KeyedPiece> send(
            Relation relation, List<Expr> columns, int firstInput, Preparation preparation) {
        return send(relation, columns, firstInput, preparation, null);
    }

    /** Sends to a receiver that goes by event time, unless {@code time} is null. */
    public static DataStream<KeyedPiece> send(
            Relation relation,
            List<Expr> columns,
            int firstInput,
            Preparation preparation,
            @Nullable EventTime time) {
        DataStream<KeyedPiece> pieces =
                relation.send(
                        columns,
                        "GpuSend",
                        () -> new SendOperator(relation.options(), firstInput, preparation, time));
        if (time != null) {
            LatenessRules.announce(pieces.getTransformation(), time.rule());
        }
        return pieces;
    }

    @Override
    public void open() throws Exception {
        super.open();
        shuffle = shuffleOf(this);
        slicer = new Slicer(engine(), limits());
    }

    @Override
    protected void receive(StreamRecord<GpuTable> element) throws InterruptedException {
        slicer.forEach(
                element.getValue(),
                slice -> {
                    try (Scope scope = new Scope()) {
                        send(slice, scope);
                    }
                });
    }

    @Override
    public void processWatermark(Watermark mark) throws Exception {
        watermark = mark.getTimestamp();
        super.processWatermark(mark);
    }

    private void send(GpuTable batch, Scope scope) throws InterruptedException {
        long earliest =
                time == null ? KeyedPiece.UNKNOWN_TIME : shuffle.earliest(batch, time.column());
        List<Shuffle.Routed> tables;
        try (Workspace work = workspace()) {
            tables =
                    preparation.forBatch(earliest, watermark).apply(work, batch).stream()
                            .map(
                                    part ->
                                            shuffle.route(
                                                    part.rows(),
                                                    part.keys(),
                                                    part.columns(),
                                                    scope))
                            .toList();
            long sent = tables.stream().mapToLong(routed -> routed.table().sizeInBytes()).sum();
            slicer.observe(batch.rowCount(), Math.max(sent, work.largestTable()));
        }
        checkArgument(
                tables.stream().allMatch(routed -> routed.table().nullCount(KeyedRows.TIME) == 0),
                "A row without an event time came to an operator that goes by event time. Filter"
                    + " out the rows whose time is NULL; or, if they come from a DataStream, assign"
                    + " timestamps there.");
        shuffle.send(firstInput, tables, earliest, output);
    }
}

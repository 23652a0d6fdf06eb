package io.flinkgpu.operators.runtime;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.engine.Grouping;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.Exprs;
import io.flinkgpu.core.expr.KeyHash;
import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.state.store.GroupKeySerializer;
import io.flinkgpu.state.store.KeyGroups;
import io.flinkgpu.state.table.TableStateSpec;
import java.util.ArrayList;
import java.util.List;
import java.util.UUID;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.runtime.io.network.api.writer.ResultPartitionWriter;
import org.apache.flink.runtime.state.KeyGroupRange;
import org.apache.flink.runtime.state.KeyGroupRangeAssignment;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.streaming.api.datastream.KeyedStream;
import org.apache.flink.streaming.api.graph.NonChainedOutput;
import org.apache.flink.streaming.api.operators.AbstractStreamOperator;
import org.apache.flink.streaming.api.operators.Output;
import org.apache.flink.streaming.api.transformations.PartitionTransformation;
import org.apache.flink.streaming.runtime.streamrecord.StreamRecord;
import org.apache.flink.streaming.runtime.tasks.StreamTask;

/** The sending side of a keyed exchange: a piece or a few of each table for each target subtask. */
@Internal
public final class Shuffle {
    /** Flink spills a record of over 5 MiB to disk. */
    private static final long MAX_PIECE_BYTES = 4 << 20;

    /** Rows on the host, in the order of their key groups and else as they were. */
    public record Sorted(HostTable rows, Grouping groups) {
        private int rowsIn(KeyGroupRange range) {
            return groups.starts()[range.getEndKeyGroup() + 1]
                    - groups.starts()[range.getStartKeyGroup()];
        }

        private List<HostTable> piecesIn(KeyGroupRange range) {
            int from = groups.starts()[range.getStartKeyGroup()];
            return rowsIn(range) == 0
                    ? List.of()
                    : rows.view(from, from + rowsIn(range)).split(MAX_PIECE_BYTES);
        }
    }

    private final int[] representatives;
    private final List<KeyGroupRange> targets;
    private final long sender = UUID.randomUUID().getLeastSignificantBits();

    private Shuffle(int keyGroups, int channels) {
        representatives = KeyGroups.representatives(keyGroups);
        targets =
                IntStream.range(0, channels)
                        .mapToObj(
                                channel ->
                                        KeyGroupRangeAssignment
                                                .computeKeyGroupRangeForOperatorIndex(
                                                        keyGroups, channels, channel))
                        .toList();
    }

    /**
     * For an operator whose only output is a {@link #exchange}. The counts come from the running
     * task, because a restore or the adaptive scheduler can change those of the job graph.
     */
    public static Shuffle of(AbstractStreamOperator<KeyedPiece> sender) {
        StreamTask<?, ?> task = sender.getContainingTask();
        List<Integer> senders =
                task
                        .getConfiguration()
                        .getVertexNonChainedOutputs(sender.getUserCodeClassloader())
                        .stream()
                        .map(NonChainedOutput::getSourceNodeId)
                        .toList();
        ResultPartitionWriter writer =
                task.getEnvironment()
                        .getWriter(senders.indexOf(sender.getOperatorConfig().getVertexID()));
        return new Shuffle(writer.getNumTargetKeyGroups(), writer.getNumberOfSubpartitions());
    }

    /** Flink's own keyBy. A piece spans key groups, so it cannot be restored in flight. */
    public static KeyedStream<KeyedPiece, Integer> exchange(DataStream<KeyedPiece> pieces) {
        KeyedStream<KeyedPiece, Integer> keyed =
                pieces.keyBy(KeyedPiece::key, GroupKeySerializer.TYPE);
        ((PartitionTransformation<KeyedPiece>) keyed.getTransformation())
                .getPartitioner()
                .disableUnalignedCheckpoints();
        return keyed;
    }

    /**
     * The table with a key group before its columns, in that order. The scope lends the memory, and
     * so lasts until they are sent.
     */
    public Sorted sort(Engine engine, GpuTable table, List<Expr> keys, Scope scope) {
        return sort(engine, table, keys, Exprs.columns(table.schema()), scope);
    }

    /** The same with other columns. */
    public Sorted sort(
            Engine engine, GpuTable table, List<Expr> keys, List<Expr> wanted, Scope scope) {
        List<Expr> columns =
                new ArrayList<>(List.of(KeyHash.keyGroup(keys, representatives.length)));
        columns.addAll(wanted);
        try (GpuTable grouped = engine.evaluate(table, columns)) {
            Grouping groups =
                    Grouping.of(
                            table.rowCount(),
                            representatives.length,
                            engine.download(grouped, TableStateSpec.KEY_GROUP)::getInt);
            try (GpuTable sorted = groups.gather(engine, grouped, 0, table.rowCount())) {
                return new Sorted(sorted.lend(scope), groups);
            }
        }
    }

    public void send(Sorted sorted, Output<StreamRecord<KeyedPiece>> output) {
        send(0, List.of(sorted), output);
    }

    /**
     * Sends one batch, with a table for each of the receiver's inputs from {@code firstInput} on.
     */
    public void send(int firstInput, List<Sorted> tables, Output<StreamRecord<KeyedPiece>> output) {
        for (KeyGroupRange target : targets) {
            int key = representatives[target.getStartKeyGroup()];
            int left = tables.stream().mapToInt(table -> table.rowsIn(target)).sum();
            for (int index = 0; index < tables.size(); index++) {
                for (HostTable piece : tables.get(index).piecesIn(target)) {
                    left -= piece.rowCount();
                    output.collect(
                            new StreamRecord<>(
                                    new KeyedPiece(
                                            key, firstInput + index, sender, left == 0, piece)));
                }
            }
        }
    }
}

package io.flinkgpu.kafka.reader;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.expr.Expr;
import io.flinkgpu.core.expr.ExprTrees;
import io.flinkgpu.core.memory.Resource;
import io.flinkgpu.core.memory.Scope;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostColumn;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.kafka.format.BadMessageException;
import io.flinkgpu.kafka.format.Decoded;
import io.flinkgpu.kafka.format.MessageDecoder;
import io.flinkgpu.kafka.format.Messages;
import io.flinkgpu.kafka.source.KafkaTableSource;
import io.flinkgpu.kafka.source.MessageLayout;
import java.io.IOException;
import java.util.ArrayList;
import java.util.EnumSet;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeMap;
import java.util.function.ToIntFunction;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.groups.SourceReaderMetricGroup;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/** Turns a batch into the table that the job asked for, and counts how its messages were read. */
final class BatchDecoder {
    /**
     * @param latestTimes the latest event time of each partition that gave a row; the least long if
     *     all its times are NULL
     * @param setAside the messages for the side output
     */
    record Rows(GpuTable table, Map<TopicPartition, Long> latestTimes, List<RowData> setAside)
            implements Resource {
        @Override
        public void close() {
            table.close();
        }
    }

    private final Engine engine;
    private final ReadColumns columns;
    private final MessageDecoder valueDecoder;
    private final @Nullable MessageDecoder keyDecoder;
    private final @Nullable Expr time;
    private final Counter messages;
    private final Counter onGpu;
    private final Counter onCpu;
    private final Counter malformed;
    private final Counter skipped;

    /** The deserializers of the layout are open. */
    BatchDecoder(
            Engine engine,
            KafkaTableSource.Settings settings,
            ReadColumns columns,
            @Nullable Expr time,
            SourceReaderMetricGroup metrics) {
        this.engine = engine;
        this.columns = columns;
        this.time = time;
        MessageLayout layout = settings.layout();
        Set<MessageDecoder.Mode> modes = EnumSet.noneOf(MessageDecoder.Mode.class);
        if (settings.setsAside()) {
            modes.add(MessageDecoder.Mode.SETS_ASIDE);
        }
        MessageLayout.Part key = layout.key();
        keyDecoder =
                key == null
                        ? null
                        : new MessageDecoder(
                                engine,
                                engine.kernels(),
                                layout.readerOf(key),
                                columns.keyPaths(),
                                Set.copyOf(modes));
        if (layout.upserts()) {
            modes.add(MessageDecoder.Mode.UPSERTS);
        }
        valueDecoder =
                new MessageDecoder(
                        engine,
                        engine.kernels(),
                        layout.readerOf(layout.value()),
                        columns.valuePaths(),
                        modes);
        messages = metrics.getIOMetricGroup().getNumRecordsInCounter();
        onGpu = metrics.counter("numMessagesDecodedOnGpu");
        onCpu = metrics.counter("numMessagesDecodedOnCpu");
        malformed = metrics.getNumRecordsInErrorsCounter();
        skipped = metrics.counter("numMessagesSkipped");
    }

    /** Frees the batch's messages, whose pinned memory is then not held under back pressure. */
    Rows decode(Batch batch) throws IOException {
        try (Scope scope = new Scope()) {
            Decoded keys =
                    keyDecoder == null
                            ? null
                            : scope.own(decode(keyDecoder, batch, requireNonNull(batch.keys)));
            Decoded values = scope.own(decode(valueDecoder, batch, batch.values));
            List<RowData> setAside =
                    setAside(batch, keys == null ? List.of() : keys.refused(), values.refused());
            batch.close();
            count(batch.count(), keys == null ? List.of(values) : List.of(keys, values));

            ReadColumns.Pairs pairs = ReadColumns.Pairs.of(values, keys);
            GpuTable table = scope.own(columns.join(engine, values, keys, batch.metadata, pairs));
            GpuTable times =
                    time == null
                            ? kafkaTimestamps(batch, pairs)
                            : scope.own(
                                    engine.evaluate(
                                            table,
                                            List.of(
                                                    ExprTrees.atTime(
                                                            time, System.currentTimeMillis()))));
            Map<TopicPartition, Long> latest =
                    latestTimes(batch, pairs, times.lend(scope).column(0));
            return new Rows(engine.zip(List.of(times, table)), latest, setAside);
        }
    }

    private Decoded decode(MessageDecoder decoder, Batch batch, Messages part) throws IOException {
        try {
            return decoder.decode(part);
        } catch (BadMessageException e) {
            malformed.inc();
            boolean isKey = decoder == keyDecoder;
            TopicPartition partition = batch.partitionOf(e.index());
            throw new IOException(
                    String.format(
                            "Cannot read the %s%s at topic %s, partition %d, offset %d. %s%s",
                            decoder.reader().name(),
                            isKey ? " in the key" : "",
                            partition.topic(),
                            partition.partition(),
                            batch.offset(e.index()),
                            e.getMessage(),
                            decoder.reader()
                                    .leniencyOption()
                                    .map(
                                            option ->
                                                    "\nTo go on past such messages, set "
                                                            + (isKey ? "key." : "")
                                                            + option
                                                            + ".")
                                    .orElse("")),
                    e.getCause());
        }
    }

    /** A row for each message whose key or value was refused, in order. */
    private static List<RowData> setAside(
            Batch batch, List<BadMessageException> keys, List<BadMessageException> values) {
        Map<Integer, String> causes = new TreeMap<>();
        values.forEach(bad -> causes.put(bad.index(), String.valueOf(bad.getMessage())));
        keys.forEach(bad -> causes.put(bad.index(), "The key cannot be read. " + bad.getMessage()));
        List<RowData> rows = new ArrayList<>();
        causes.forEach(
                (index, cause) -> {
                    TopicPartition partition = batch.partitionOf(index);
                    rows.add(
                            GenericRowData.of(
                                    StringData.fromString(partition.topic()),
                                    partition.partition(),
                                    batch.offset(index),
                                    batch.timestamp(index),
                                    requireNonNull(batch.keys).get(index),
                                    batch.values.get(index),
                                    StringData.fromString(cause)));
                });
        return rows;
    }

    /** A message whose key and value both count may stand for another that does not. */
    private void count(int count, List<Decoded> parts) {
        ToIntFunction<ToIntFunction<Decoded>> total =
                figure -> Math.min(count, parts.stream().mapToInt(figure).sum());
        int byFlink = total.applyAsInt(Decoded::onCpu);
        messages.inc(count);
        onGpu.inc(count - byFlink);
        onCpu.inc(byFlink);
        malformed.inc(total.applyAsInt(Decoded::malformed));
        skipped.inc(total.applyAsInt(Decoded::skipped));
    }

    private static HostTable kafkaTimestamps(Batch batch, ReadColumns.Pairs pairs) {
        long[] timestamps = new long[pairs.count()];
        for (int row = 0; row < timestamps.length; row++) {
            timestamps[row] = batch.timestamp(pairs.message(row));
        }
        return HostTable.of(HostColumn.ofLongs(timestamps));
    }

    private static Map<TopicPartition, Long> latestTimes(
            Batch batch, ReadColumns.Pairs pairs, HostColumn times) {
        Map<TopicPartition, Long> latestTimes = new HashMap<>();
        for (int run = 0, row = 0; run < batch.runs.size(); run++) {
            int first = row;
            long latest = Long.MIN_VALUE;
            for (int end = batch.endOf(run);
                    row < times.rows() && pairs.message(row) < end;
                    row++) {
                latest = times.isNull(row) ? latest : Math.max(latest, times.getLong(row));
            }
            if (row > first) {
                latestTimes.merge(batch.runs.get(run).partition(), latest, Math::max);
            }
        }
        return latestTimes;
    }
}

package io.flinkgpu.kafka.source;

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
import io.flinkgpu.kafka.json.JsonDecoder;
import java.io.IOException;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.flink.metrics.Counter;
import org.apache.flink.metrics.groups.SourceReaderMetricGroup;
import org.apache.kafka.common.TopicPartition;
import org.jspecify.annotations.Nullable;

/** Turns a batch into the table that the job asked for, and counts how its messages were read. */
final class BatchDecoder {
    /**
     * @param latestTimes the latest event time of each partition that gave a row; the least long if
     *     all its times are NULL
     */
    record Rows(GpuTable table, Map<TopicPartition, Long> latestTimes) implements Resource {
        @Override
        public void close() {
            table.close();
        }
    }

    private final Engine engine;
    private final JsonDecoder decoder;
    private final @Nullable Expr time;
    private final Counter messages;
    private final Counter onGpu;
    private final Counter onCpu;
    private final Counter malformed;
    private final Counter skipped;

    BatchDecoder(
            Engine engine,
            JsonDecoder decoder,
            @Nullable Expr time,
            SourceReaderMetricGroup metrics) {
        this.engine = engine;
        this.decoder = decoder;
        this.time = time;
        messages = metrics.getIOMetricGroup().getNumRecordsInCounter();
        onGpu = metrics.counter("numMessagesDecodedOnGpu");
        onCpu = metrics.counter("numMessagesDecodedOnCpu");
        malformed = metrics.getNumRecordsInErrorsCounter();
        skipped = metrics.counter("numMessagesSkipped");
    }

    /** Frees the batch's messages, whose pinned memory is then not held under back pressure. */
    Rows decode(Batch batch) throws IOException {
        try (Scope scope = new Scope()) {
            Decoded decoded = scope.own(decoder.decode(batch.messages));
            batch.messages.close();
            messages.inc(batch.messages.count());
            onGpu.inc(batch.messages.count() - decoded.onCpu());
            onCpu.inc(decoded.onCpu());
            malformed.inc(decoded.malformed());
            skipped.inc(decoded.skipped());

            GpuTable columns = scope.own(batch.metadata.join(engine, decoded));
            GpuTable times =
                    time == null
                            ? kafkaTimestamps(batch, decoded)
                            : scope.own(
                                    engine.evaluate(
                                            columns,
                                            List.of(
                                                    ExprTrees.atTime(
                                                            time, System.currentTimeMillis()))));
            Map<TopicPartition, Long> latest =
                    latestTimes(batch, decoded, times.toHost().column(0));
            return new Rows(engine.zip(List.of(times, columns)), latest);
        } catch (BadMessageException e) {
            malformed.inc();
            throw new IOException(
                    String.format(
                            "Cannot read the JSON at %s. %s%nTo go on past such messages, set"
                                    + " json.ignore-parse-errors.",
                            batch.placeOf(e.index()), e.getMessage()),
                    e.getCause());
        }
    }

    private static HostTable kafkaTimestamps(Batch batch, Decoded decoded) {
        long[] timestamps = new long[decoded.table().rowCount()];
        Arrays.setAll(timestamps, row -> batch.timestamp(decoded.messageOfRow().applyAsInt(row)));
        return HostTable.of(HostColumn.ofLongs(timestamps));
    }

    private static Map<TopicPartition, Long> latestTimes(
            Batch batch, Decoded decoded, HostColumn times) {
        Map<TopicPartition, Long> latestTimes = new HashMap<>();
        for (int run = 0, row = 0; run < batch.runs.size(); run++) {
            int first = row;
            long latest = Long.MIN_VALUE;
            for (int end = batch.endOf(run);
                    row < times.rows() && decoded.messageOfRow().applyAsInt(row) < end;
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

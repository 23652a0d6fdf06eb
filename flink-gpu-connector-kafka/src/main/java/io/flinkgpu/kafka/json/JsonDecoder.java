package io.flinkgpu.kafka.json;

import io.flinkgpu.core.engine.Engine;
import io.flinkgpu.core.kernel.KernelDevice;
import io.flinkgpu.core.memory.MemoryGuard;
import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.core.table.GpuTable;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.kafka.format.BadMessageException;
import io.flinkgpu.kafka.format.Decoded;
import io.flinkgpu.kafka.format.Messages;
import java.util.List;
import java.util.Optional;
import java.util.function.IntFunction;
import java.util.stream.IntStream;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.ReadableConfig;
import org.apache.flink.formats.json.JsonFormatOptions;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;

/** Turns batches of JSON messages into the rows that Flink's {@code json} format gives. */
@Internal
public final class JsonDecoder {
    private final Engine engine;
    private final RowType schema;
    private final List<List<Integer>> paths;
    private final CpuJsonReader cpu;
    private final Optional<JsonKernel> kernel;

    /**
     * @param device the engine's device; without one, Flink's deserializer reads every message
     * @param paths the columns or nested fields to produce. The others are still checked.
     */
    public JsonDecoder(
            Engine engine,
            Optional<KernelDevice> device,
            RowType schema,
            List<List<Integer>> paths,
            ReadableConfig options) {
        this.engine = engine;
        this.schema = schema;
        this.paths = paths;
        this.cpu = new CpuJsonReader(schema, options);
        // The kernel follows the token deserializer, from which the older one differs in many ways.
        this.kernel =
                device.filter(any -> options.get(JsonFormatOptions.DECODE_JSON_PARSER_ENABLED))
                        .map(found -> new JsonKernel(found, schema, paths, options));
    }

    /** Decodes one or more messages. */
    public Decoded decode(Messages messages) throws BadMessageException {
        if (kernel.isEmpty()) {
            return complete(
                    messages,
                    HostTable.of(Schemas.select(schema, paths), List.of()),
                    message -> JsonKernel.Status.FLAGGED);
        }
        try (JsonKernel.Result result = runKernel(kernel.get(), messages)) {
            return result.isComplete()
                    ? new Decoded(result.table().retain(), row -> row, 0, 0, 0)
                    : complete(messages, result.table(), result::status);
        }
    }

    private JsonKernel.Result runKernel(JsonKernel json, Messages messages) {
        MemoryGuard.Part<JsonKernel.Result> part =
                (from, to) -> {
                    try (Messages some = messages.slice(from, to);
                            JsonKernel.Result result = json.decode(some)) {
                        return result.toHost();
                    }
                };
        MemoryGuard guard = engine.guard();
        return guard.attempt(() -> json.decode(messages), JsonKernel.Result::toHost)
                .orElseGet(
                        () -> JsonKernel.Result.concatenate(guard.inParts(messages.count(), part)));
    }

    /** Puts the rows of the flagged messages in their places among those of the kernel. */
    private Decoded complete(
            Messages messages, GpuTable byKernel, IntFunction<JsonKernel.Status> statusOf)
            throws BadMessageException {
        ColumnBuilder byFlink = new ColumnBuilder(schema);
        IntStream.Builder order = IntStream.builder();
        IntStream.Builder origins = IntStream.builder();
        int onCpu = 0;
        int malformed = 0;
        int skipped = 0;
        for (int message = 0; message < messages.count(); message++) {
            JsonKernel.Status status = statusOf.apply(message);
            if (status == JsonKernel.Status.DECODED) {
                order.add(message);
                origins.add(message);
            } else if (status == JsonKernel.Status.FLAGGED) {
                CpuJsonReader.Outcome outcome = cpu.read(messages, message);
                for (RowData row : outcome.rows()) {
                    order.add(byKernel.rowCount() + byFlink.rows());
                    origins.add(message);
                    byFlink.append(row);
                }
                onCpu++;
                malformed += outcome.malformed() ? 1 : 0;
                skipped += outcome.malformed() && outcome.rows().isEmpty() ? 1 : 0;
            }
        }
        int[] messageOfRow = origins.build().toArray();
        GpuTable table =
                merge(
                        byKernel,
                        HostTable.ofFields(byFlink.build()).select(paths),
                        order.build().toArray());
        return new Decoded(table, row -> messageOfRow[row], onCpu, malformed, skipped);
    }

    private GpuTable merge(GpuTable byKernel, HostTable byFlink, int[] order) {
        if (byKernel.rowCount() == 0) {
            return engine.load(byFlink);
        }
        try (GpuTable all = engine.concatenate(List.of(byKernel, byFlink))) {
            return engine.gather(all, order);
        }
    }
}

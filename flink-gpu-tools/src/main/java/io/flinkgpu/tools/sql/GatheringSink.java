package io.flinkgpu.tools.sql;

import static java.util.Objects.requireNonNull;

import io.flinkgpu.testing.internal.FinalTable;
import java.util.Arrays;
import java.util.EnumSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;
import org.apache.flink.api.connector.sink2.Sink;
import org.apache.flink.api.connector.sink2.SinkWriter;
import org.apache.flink.api.connector.sink2.WriterInitContext;
import org.apache.flink.table.catalog.ResolvedSchema;
import org.apache.flink.table.catalog.TableDistribution;
import org.apache.flink.table.connector.ChangelogMode;
import org.apache.flink.table.connector.RuntimeConverter;
import org.apache.flink.table.connector.sink.DynamicTableSink;
import org.apache.flink.table.connector.sink.SinkV2Provider;
import org.apache.flink.table.connector.sink.abilities.SupportsBucketing;
import org.apache.flink.table.connector.sink.abilities.SupportsOverwrite;
import org.apache.flink.table.connector.sink.abilities.SupportsPartitioning;
import org.apache.flink.table.connector.sink.abilities.SupportsWritingMetadata;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.DataType;
import org.apache.flink.types.Row;
import org.apache.flink.types.RowKind;

/**
 * Replaces the sink of an INSERT for {@code --compare}, and applies its rows to a {@link
 * FinalTable}. It requests the changelog mode of the real sink, so Flink plans the same job. The
 * real sink is never started.
 */
final class GatheringSink
        implements DynamicTableSink,
                SupportsPartitioning,
                SupportsOverwrite,
                SupportsBucketing,
                SupportsWritingMetadata {
    final FinalTable table;

    private final DynamicTableSink real;
    private DataType consumedType;

    GatheringSink(DynamicTableSink real, ResolvedSchema schema) {
        this(
                real,
                schema.toPhysicalRowDataType(),
                new FinalTable(
                        takesUpserts(real)
                                ? Arrays.stream(schema.getPrimaryKeyIndexes()).boxed().toList()
                                : List.of()));
    }

    private GatheringSink(DynamicTableSink real, DataType consumedType, FinalTable table) {
        this.real = real;
        this.consumedType = consumedType;
        this.table = table;
    }

    private static boolean takesUpserts(DynamicTableSink sink) {
        ChangelogMode mode = sink.getChangelogMode(ChangelogMode.all());
        return mode.contains(RowKind.UPDATE_AFTER) && !mode.contains(RowKind.UPDATE_BEFORE);
    }

    /**
     * Returns the real sink's mode. If that has updates but the table has no key, it requests a
     * full changelog, since only UPDATE_BEFORE then says which row an update replaces.
     */
    @Override
    public ChangelogMode getChangelogMode(ChangelogMode requested) {
        ChangelogMode mode = real.getChangelogMode(requested);
        return table.isKeyed() || mode.containsOnly(RowKind.INSERT) ? mode : ChangelogMode.all();
    }

    @Override
    public SinkRuntimeProvider getSinkRuntimeProvider(Context context) {
        return SinkV2Provider.of(
                new Gather(table.id(), context.createDataStructureConverter(consumedType)));
    }

    @Override
    public Map<String, DataType> listWritableMetadata() {
        return real instanceof SupportsWritingMetadata metadata
                ? metadata.listWritableMetadata()
                : Map.of();
    }

    @Override
    public void applyWritableMetadata(List<String> keys, DataType withMetadata) {
        consumedType = withMetadata;
    }

    @Override
    public void applyStaticPartition(Map<String, String> partition) {}

    @Override
    public void applyOverwrite(boolean overwrite) {}

    @Override
    public Set<TableDistribution.Kind> listAlgorithms() {
        return EnumSet.allOf(TableDistribution.Kind.class);
    }

    @Override
    public boolean requiresBucketCount() {
        return false;
    }

    @Override
    public DynamicTableSink copy() {
        return new GatheringSink(real, consumedType, table);
    }

    @Override
    public String asSummaryString() {
        return "Comparison for " + real.asSummaryString();
    }

    private record Gather(UUID table, DataStructureConverter converter) implements Sink<RowData> {
        @Override
        public SinkWriter<RowData> createWriter(WriterInitContext context) {
            converter.open(
                    RuntimeConverter.Context.create(
                            context.getUserCodeClassLoader().asClassLoader()));
            return new SinkWriter<>() {
                @Override
                public void write(RowData change, SinkWriter.Context unused) {
                    FinalTable.gather(table, (Row) requireNonNull(converter.toExternal(change)));
                }

                @Override
                public void flush(boolean endOfInput) {}

                @Override
                public void close() {}
            };
        }
    }
}

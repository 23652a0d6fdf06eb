package io.flinkgpu.sql.changelog;

import java.util.Collection;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ConfigOptions;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.lookup.AsyncLookupFunctionProvider;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.functions.AsyncLookupFunction;
import org.apache.flink.table.functions.LookupFunction;

/**
 * A connector for lookup tables, in which the key {@code n} has {@code n % 3} rows. It counts its
 * lookups.
 */
public final class Catalogue implements DynamicTableSourceFactory {
    static final String COLUMNS = "item INT, label STRING, weight BIGINT";
    static final AtomicLong LOOKUPS = new AtomicLong();

    /** How lookups are answered: {@code sync}, {@code async}, or {@code silent} for never. */
    private static final ConfigOption<String> MODE =
            ConfigOptions.key("mode").stringType().noDefaultValue();

    static String ddl(String name, String mode) {
        return "CREATE TABLE "
                + name
                + " ("
                + COLUMNS
                + ") WITH ('connector' = 'catalogue', 'mode' = '"
                + mode
                + "')";
    }

    @Override
    public String factoryIdentifier() {
        return "catalogue";
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of(MODE);
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Set.of();
    }

    @Override
    public DynamicTableSource createDynamicTableSource(Context context) {
        return new Source(context.getCatalogTable().getOptions().get(MODE.key()));
    }

    private record Source(String mode) implements LookupTableSource {
        @Override
        public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
            return mode.equals("sync")
                    ? LookupFunctionProvider.of(new Items())
                    : AsyncLookupFunctionProvider.of(new RemoteItems(mode.equals("silent")));
        }

        @Override
        public DynamicTableSource copy() {
            return this;
        }

        @Override
        public String asSummaryString() {
            return mode;
        }
    }

    /** The synchronous lookup, which uses only the first key column. */
    public static final class Items extends LookupFunction {
        private static final long serialVersionUID = 1L;

        @Override
        public Collection<RowData> lookup(RowData key) {
            LOOKUPS.incrementAndGet();
            int item = key.getInt(0);
            return IntStream.range(0, item % 3)
                    .<RowData>mapToObj(
                            row ->
                                    GenericRowData.of(
                                            item,
                                            StringData.fromString("item " + item + "." + row),
                                            item + 10L * row))
                    .toList();
        }
    }

    /** Answers like {@link Items} on another thread, or never if it is silent. */
    public static final class RemoteItems extends AsyncLookupFunction {
        private static final long serialVersionUID = 1L;

        private final boolean silent;

        RemoteItems(boolean silent) {
            this.silent = silent;
        }

        @Override
        public CompletableFuture<Collection<RowData>> asyncLookup(RowData key) {
            RowData own = GenericRowData.of(key.getInt(0));
            return silent
                    ? new CompletableFuture<>()
                    : CompletableFuture.supplyAsync(() -> new Items().lookup(own));
        }
    }
}

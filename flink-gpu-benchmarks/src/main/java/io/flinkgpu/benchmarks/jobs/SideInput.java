package io.flinkgpu.benchmarks.jobs;

import java.util.Collection;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.table.connector.source.DynamicTableSource;
import org.apache.flink.table.connector.source.LookupTableSource;
import org.apache.flink.table.connector.source.lookup.LookupFunctionProvider;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.factories.DynamicTableFactory;
import org.apache.flink.table.factories.DynamicTableSourceFactory;
import org.apache.flink.table.functions.FunctionContext;
import org.apache.flink.table.functions.LookupFunction;

/** The connector of q13's lookup table, which has 10,000 rows in the memory of each subtask. */
@Internal
public final class SideInput implements DynamicTableSourceFactory, LookupTableSource {
    static final String CONNECTOR = "nexmark-side-input";
    static final String COLUMNS = "id BIGINT, label STRING";

    private static final int ROWS = 10_000;

    @Override
    public String factoryIdentifier() {
        return CONNECTOR;
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of();
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Set.of();
    }

    @Override
    public DynamicTableSource createDynamicTableSource(DynamicTableFactory.Context context) {
        return this;
    }

    @Override
    public LookupRuntimeProvider getLookupRuntimeProvider(LookupContext context) {
        return LookupFunctionProvider.of(new Rows());
    }

    @Override
    public DynamicTableSource copy() {
        return this;
    }

    @Override
    public String asSummaryString() {
        return CONNECTOR;
    }

    /** Looks the rows up by id. */
    public static final class Rows extends LookupFunction {
        private static final long serialVersionUID = 1L;

        private final Map<Long, List<RowData>> rows = new HashMap<>();

        @Override
        public void open(FunctionContext context) {
            for (long id = 0; id < ROWS; id++) {
                rows.put(id, List.of(GenericRowData.of(id, StringData.fromString("label-" + id))));
            }
        }

        @Override
        public Collection<RowData> lookup(RowData key) {
            return rows.getOrDefault(key.getLong(0), List.of());
        }
    }
}

package io.flinkgpu.flinksuite;

import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.sql.GpuOperators;
import io.flinkgpu.sql.PlacementHook;
import io.flinkgpu.sql.planner.GpuStreamPlanner;
import java.util.EnumSet;
import java.util.Set;
import org.apache.flink.api.common.RuntimeExecutionMode;
import org.apache.flink.configuration.ConfigOption;
import org.apache.flink.configuration.ExecutionOptions;
import org.apache.flink.table.api.TableConfig;
import org.apache.flink.table.delegation.Planner;
import org.apache.flink.table.delegation.PlannerFactory;
import org.apache.flink.table.planner.delegation.DefaultPlannerFactory;

/**
 * Creates flink-gpu's planner for each streaming test, with the system properties {@code gpu.*} as
 * session options. The state is static because Flink creates the instances, which is safe because a
 * worker runs one test at a time.
 */
public final class SuitePlannerFactory implements PlannerFactory, PlacementHook {
    private static final Set<GpuOperators> PLACED = EnumSet.noneOf(GpuOperators.class);

    private static volatile boolean stock;

    /** Chooses stock Flink's planner, or flink-gpu's, for the tests that follow. */
    static void useStock(boolean useStock) {
        stock = useStock;
    }

    static boolean usesStock() {
        return stock;
    }

    /** Returns the operators that have been placed on the GPU since the last call. */
    static Set<GpuOperators> takePlaced() {
        synchronized (PLACED) {
            Set<GpuOperators> placed = EnumSet.copyOf(PLACED);
            PLACED.clear();
            return placed;
        }
    }

    @Override
    public Planner create(Context context) {
        TableConfig config = context.getTableConfig();
        if (stock || config.get(ExecutionOptions.RUNTIME_MODE) != RuntimeExecutionMode.STREAMING) {
            return new DefaultPlannerFactory().create(context);
        }
        config.set(GpuOptions.ENABLED, true);
        System.getProperties().stringPropertyNames().stream()
                .filter(key -> key.startsWith("gpu."))
                .forEach(key -> config.set(key, System.getProperty(key)));
        return new GpuStreamPlanner(context, this);
    }

    /**
     * Returns true. No test reads Kafka, so a plain projection would otherwise never be placed on
     * the GPU.
     */
    @Override
    public boolean placesCheapOperators() {
        return true;
    }

    @Override
    public void placed(Set<GpuOperators> operators) {
        synchronized (PLACED) {
            PLACED.addAll(operators);
        }
    }

    @Override
    public String factoryIdentifier() {
        return DEFAULT_IDENTIFIER;
    }

    @Override
    public Set<ConfigOption<?>> requiredOptions() {
        return Set.of();
    }

    @Override
    public Set<ConfigOption<?>> optionalOptions() {
        return Set.of();
    }
}

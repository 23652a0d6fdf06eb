package io.flinkgpu.state.table;

import io.flinkgpu.core.engine.Reduction;
import java.io.Serializable;
import java.util.List;
import org.apache.flink.annotation.Internal;
import org.apache.flink.table.types.logical.LogicalType;
import org.apache.flink.table.types.logical.RowType;

/**
 * What a table state holds. Its rows begin with their key group and their time. In a {@link
 * MergingState}, rows that agree in all but the last {@code reductions.size()} columns may be
 * merged at any moment.
 *
 * @param name distinguishes the states of one operator
 * @param meaning what the rows stand for. A restore fails unless it and the schema are unchanged.
 */
@Internal
public record TableStateSpec(
        String name, RowType schema, List<Reduction> reductions, String meaning)
        implements Serializable {
    /** An INT. */
    public static final int KEY_GROUP = 0;

    /** A BIGINT that is not NULL. */
    public static final int TIME = 1;

    String signature() {
        return meaning
                + ", stored as "
                + schema.getChildren().stream().map(LogicalType::asSerializableString).toList()
                + " merged by "
                + reductions;
    }
}

package io.flinkgpu.state;

import static org.assertj.core.api.Assertions.assertThat;

import io.flinkgpu.core.engine.Reduction;
import io.flinkgpu.core.table.HostTable;
import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.state.store.TimeRange;
import io.flinkgpu.state.table.MergingState;
import io.flinkgpu.state.table.TableStateSpec;
import io.flinkgpu.state.tier.StateContext;
import io.flinkgpu.testing.internal.RowText;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import org.apache.flink.table.data.GenericRowData;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.data.StringData;
import org.apache.flink.table.types.logical.RowType;

/** Builds and reads a {@link MergingState} of sums by time and key. */
public final class Sums {
    public static final RowType SCHEMA = Schemas.parse("g INT, t BIGINT, k STRING, n BIGINT");
    public static final TableStateSpec SPEC =
            TableStateSpec.of("sums", SCHEMA, List.of(Reduction.SUM), "sums by key");

    private Sums() {}

    public static MergingState open(StateContext context) throws Exception {
        return MergingState.open(SPEC, context);
    }

    public static int groupOf(int key) {
        return key % Subtask.KEY_GROUPS;
    }

    public static RowData row(long time, int key, long value) {
        return GenericRowData.of(groupOf(key), time, StringData.fromString("key " + key), value);
    }

    /** Returns a row with the value 1 for each key from 0 up to {@code keys}. */
    public static HostTable ones(long time, int keys) {
        return HostTable.of(
                SCHEMA, IntStream.range(0, keys).mapToObj(key -> row(time, key, 1)).toList());
    }

    /** Removes and returns the rows up to a time, and asserts that they come in order of time. */
    public static List<String> removeThrough(MergingState state, long time) {
        List<String> rows = new ArrayList<>();
        AtomicLong latest = new AtomicLong(Long.MIN_VALUE);
        state.removeThrough(
                time,
                table -> {
                    TimeRange times =
                            TimeRange.of(table.toHost().column(TableStateSpec.TIME).toLongs());
                    assertThat(times.first())
                            .isGreaterThanOrEqualTo(latest.getAndSet(times.last()));
                    rows.addAll(RowText.of(table));
                });
        return rows;
    }
}

package io.flinkgpu.sql.changelog;

import io.flinkgpu.operators.api.GpuStream;
import java.util.List;
import java.util.function.Function;
import org.apache.flink.streaming.api.datastream.DataStream;
import org.apache.flink.types.Row;

/**
 * A query whose result on stock Flink is the reference, and the form of it that runs on the GPU.
 *
 * @param operator the name, without {@code Gpu}, of an operator that must be in the GPU job
 * @param upsertKey if not empty, the GPU job emits upserts by these columns
 * @param stream builds the query from the named input {@link GpuStream}s; null to run the SQL on
 *     the GPU too
 */
public record ChangelogQueryCase(
        String operator,
        String sql,
        List<String> upsertKey,
        Function<Function<String, GpuStream>, DataStream<Row>> stream) {
    public static ChangelogQueryCase sql(String operator, String sql, String... upsertKey) {
        return new ChangelogQueryCase(operator, sql, List.of(upsertKey), null);
    }

    public static ChangelogQueryCase stream(
            String operator, String sql, Function<Function<String, GpuStream>, GpuStream> stream) {
        return new ChangelogQueryCase(
                operator, sql, List.of(), streams -> stream.apply(streams).toChangelogStream());
    }
}
